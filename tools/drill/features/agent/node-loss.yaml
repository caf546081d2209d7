proves: A lost node's Process starts elsewhere only once the old copy is dead, and a pinned one stays
actors:
  - {name: server, kind: server, flags: [--node-lease, 2s]}
  - {name: one, kind: agent, flags: [--label, pool=workers]}
  - {name: two, kind: agent, flags: [--label, pool=workers], start: false}
start:
  objects:
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: web}
      spec:
        nodeSelector: {pool: workers}
        # It ignores SIGTERM, as a hung program would.
        command:
          - sh
          - -c
          - trap "" TERM; exec "$0" drill-helper witness "$1"
          - $(drill.program)
          - $(drill.shared)/web
        terminationGracePeriodSeconds: 600
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: pinned}
      spec:
        node: one
        command: [$(drill.program), drill-helper, witness, $(drill.shared)/pinned]
always:
  - says: no two copies are alive at once, and each has a higher fencing token than the last
    that: files.all(name, !name.endsWith(".faults"))
steps:
  - expect:
      says: both Processes run on node one
      that: files["web"].matches("one \\d+\n$") && files["pinned"].matches("^one \\d+\n$")
  - start: two
  - expect:
      says: node two has joined
      that: objects.nodes.two.status.conditions.exists(c, c.type == "Ready" && c.status == "True")

  - partition: {actor: one, from: [server]}
  - expect:
      says: with node one cut off, web moves to node two
      that: files["web"].matches("two \\d+\n$") && objects.processes.web.status.node == "two"
  - expect:
      actor: one
      says: the pinned Process still runs on node one, and has never been restarted
      that: >
        running.exists(p, p.command.endsWith("/pinned")) && files["pinned"].matches("^one \\d+\n$")
  - heal: one
  - expect:
      says: node one is back
      that: objects.nodes.one.status.conditions.exists(c, c.type == "Ready" && c.status == "True")

  - freeze: {actor: two, what: program}
  - expect:
      says: with the agent of node two frozen, web moves back to node one
      that: files["web"].matches("one \\d+\n$") && objects.processes.web.status.node == "one"
  - thaw: two
  - expect:
      says: node two is back
      that: objects.nodes.two.status.conditions.exists(c, c.type == "Ready" && c.status == "True")

  - kill: {actor: one, what: machine}
  - expect:
      says: with node one switched off, web moves to node two, and the pinned Process does not
      that: >
        files["web"].matches("two \\d+\n$") && objects.processes.pinned.status.node == "one" &&
        files["pinned"].matches("^one \\d+\n$")
  - start: one
  - expect:
      says: node one runs the pinned Process again, and nothing else
      actor: one
      that: >
        files["pinned"].matches("^one \\d+\none \\d+\n$") &&
        !running.exists(p, p.command.endsWith("/web"))
expect:
  - says: both Processes are ready
    that: >
      objects.processes.all(name,
        objects.processes[name].status.conditions.exists(c, c.type == "Ready" && c.status == "True"))
