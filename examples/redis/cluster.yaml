# A Redis Cluster that grows and shrinks without losing a key. It needs redis-server 7.
#
#   keelson apply -f examples/redis/cluster.yaml --wait
#   redis-cli -c -p 7000 set greeting hello
#   kubectl scale processset redis --replicas 5
#
# Each key is on one master, with no copy. Redis answers only on loopback until it has a password.
apiVersion: keelson.dev/v1
kind: ProcessSet
metadata:
  name: redis
spec:
  replicas: 3
  template:
    command:
      - redis-server
      - --bind
      - $(KEELSON_NODE_ADDRESS)
      - --port
      - $(KEELSON_PORT_CLIENT)
      - --cluster-enabled
      - "yes"
      - --cluster-port
      - $(KEELSON_PORT_BUS)
      # Or a master that has been emptied turns into a copy of another, and fills up again.
      - --cluster-allow-replica-migration
      - "no"
      - --appendonly
      - "yes"
      - --appendfsync
      - always
    workingDir: $(KEELSON_VOLUME)
    ports:
      - {name: client, port: 7000}
      - {name: bus, port: 17000}
    files:
      - {path: hooks.sh, configMapKeyRef: {name: redis-hooks, key: hooks.sh}}
    readinessProbe:
      # PING fails while the data is loading, and needs no cluster.
      exec:
        command: [redis-cli, -e, -h, $(KEELSON_NODE_ADDRESS), -p, $(KEELSON_PORT_CLIENT), ping]
      timeoutSeconds: 5
  bootstrap:
    replicas: 3
    command: [sh, $(KEELSON_FILES)/hooks.sh, bootstrap]
  join:
    command: [sh, $(KEELSON_FILES)/hooks.sh, join]
    timeoutSeconds: 3600
  drain:
    command: [sh, $(KEELSON_FILES)/hooks.sh, drain]
  remove:
    command: [sh, $(KEELSON_FILES)/hooks.sh, remove]
  pruneVolumes: true
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: redis-hooks
data:
  hooks.sh: |
    # Any of these may be killed half way and run again, so each looks before it acts.
    set -eu
    self=$KEELSON_MEMBER_CLIENT_ADDRESS
    peers=$KEELSON_PEERS_CLIENT

    ask() {
      address=$1
      shift
      redis-cli -e -h "${address%:*}" -p "${address##*:}" "$@"
    }

    says() {
      ask "$1" cluster info | tr -d '\r' | grep -qx "$2"
    }

    # Fails if the member does not answer, and so never passes silence off as 0.
    slots_of() {
      ask "$1" cluster nodes | awk '
        $3 ~ /myself/ {
          found = 1
          for (i = 9; i <= NF; i++) {
            if ($i ~ /^\[/) { n++; continue }  # A slot on its way in or out.
            n += split($i, range, "-") == 2 ? range[2] - range[1] + 1 : 1
          }
        }
        END { if (!found) exit 1; print n + 0 }'
    }

    meet() {
      ask "$1" cluster meet "$KEELSON_MEMBER_HOST" "$KEELSON_PORT_CLIENT" "$KEELSON_PORT_BUS"
    }

    # A migration that was interrupted leaves a slot open, which blocks the next.
    mend() {
      redis-cli --cluster check "$self" || redis-cli --cluster fix "$self" --cluster-yes
    }

    bootstrap() {
      founders=$((KEELSON_PEER_COUNT + 1))
      i=0
      for member in $self $peers; do
        if says "$member" cluster_slots_assigned:0; then
          ask "$member" cluster addslotsrange $((16384 * i / founders)) $((16384 * (i + 1) / founders - 1))
        fi
        i=$((i + 1))
      done
      for member in $peers; do meet "$member"; done
    }

    # This also serves a member whose drain was called off: it gets its share of slots back.
    join() {
      id=$(ask "$self" cluster myid)
      for member in $peers; do meet "$member"; done
      for member in $self $peers; do
        until says "$member" cluster_state:ok && ask "$member" cluster nodes | grep -q "^$id"; do
          sleep 0.2
        done
      done
      mend
      redis-cli --cluster rebalance "$self" --cluster-use-empty-masters
    }

    # Moves a batch of slots to the emptiest member that stays, and prints how many are left.
    drain() {
      left=$(slots_of "$self")
      if [ "$left" -gt 0 ]; then
        mend >&2
        target='' least=16385 i=0
        for member in $peers; do
          [ $((i += 1)) -le "$KEELSON_REPLICAS" ] || break
          slots=$(slots_of "$member")
          if [ "$slots" -lt "$least" ]; then target=$member least=$slots; fi
        done
        if [ -n "$target" ]; then
          redis-cli --cluster reshard "$self" --cluster-yes --cluster-slots 512 \
            --cluster-from "$(ask "$self" cluster myid)" \
            --cluster-to "$(ask "$target" cluster myid)" >&2
        fi
        left=$(slots_of "$self")
      fi
      if [ "$left" -gt 0 ]; then echo "$left"; else ask "$self" dbsize; fi
    }

    remove() {
      id=$(ask "$self" cluster myid)
      # Each peer must have heard where the last slots went, or it would forget them too.
      for member in $peers; do
        while ask "$member" cluster nodes | awk -v id="$id" '$1 == id && NF > 8' | grep -q .; do
          sleep 0.2
        done
      done
      for member in $peers; do
        nodes=$(ask "$member" cluster nodes)
        case $nodes in *"$id"*) ask "$member" cluster forget "$id" ;; esac
      done
      ask "$self" cluster reset soft
    }

    "$1"
