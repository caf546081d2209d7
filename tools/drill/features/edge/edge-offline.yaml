proves: A site that is cut off keeps its workload through a restart, and catches up when it is back
actors:
  - {name: hub, kind: server}
  - {name: near, kind: edge}
  - {name: far, kind: edge}
start:
  objects:
    - &location
      apiVersion: keelson.dev/v1
      kind: Location
      metadata: {name: near}
      spec: {silenceSeconds: 2}
    - <<: *location
      metadata: {name: far}
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: shop
        labels: {keelson.dev/inert: "true"}
    - &till
      apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: till, namespace: shop}
      spec: {command: [$(drill.program), drill-helper, idle, till-1]}
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: sign, namespace: shop}
      spec: {command: [$(drill.program), drill-helper, idle, sign]}
    - apiVersion: keelson.dev/v1
      kind: Placement
      metadata: {name: shops}
      spec:
        locationSelectors: [{}]
        namespaceSelectors:
          - matchLabels: {kubernetes.io/metadata.name: shop}
    - apiVersion: keelson.dev/v1
      kind: StatusSummary
      metadata: {name: health}
      spec:
        objects: {resource: processes}
        aggregates:
          - {name: ready, function: Count, expression: report.ready}
always:
  - says: the hub runs nothing that is meant for the sites
    actor: hub
    that: '!running.exists(p, p.command.contains(" idle "))'
steps:
  - expect:
      says: both sites run both Processes
      that: objects.statussummaries.health.status.rows == [[4]]
  - save: {actor: far, as: pid, value: 'objects.processes["shop/till"].status.pid'}

  - partition: {actor: far, from: [hub]}
  - apply:
      objects:
        - <<: *till
          spec: {command: [$(drill.program), drill-helper, idle, till-2]}
  - delete: {object: process/sign, namespace: shop}
  - expect: &new
      actor: near
      says: the site runs the new till, and nothing else
      that: >
        running.filter(p, p.command.contains(" idle ")).all(p, p.command.endsWith("till-2")) &&
        running.exists(p, p.command.endsWith("idle till-2")) && size(objects.processes) == 1
  - expect:
      says: the site that is cut off counts as stale, not as healthy
      that: >
        objects.statussummaries.health.status.rows == [[1]] &&
        objects.statussummaries.health.status.staleNames == ["far"] &&
        objects.placements.shops.status.upToDateLocations == 1

  - kill: {actor: far, for: 100ms}
  - delete: {actor: far, object: process/sign, namespace: shop}
  - expect:
      actor: far
      says: restarted while cut off, it keeps its till running, and puts back what was deleted there
      for: 1s
      that: >
        running.exists(p, p.pid == saved.pid && p.command.endsWith("idle till-1")) &&
        running.exists(p, p.command.endsWith("idle sign")) &&
        !has(objects.processes["shop/sign"].metadata.deletionTimestamp)

  - save: {actor: near, as: steady, value: 'objects.processes["shop/till"].status.pid'}
  - kill: {actor: hub, for: 200ms}
  - heal: far
  - expect:
      <<: *new
      actor: far
expect:
  - says: the summary and the Placement count both sites
    that: >
      objects.statussummaries.health.status.rows == [[2]] &&
      objects.statussummaries.health.status.staleLocations == 0 &&
      objects.placements.shops.status.upToDateLocations == 2
  - says: the hub's restart has disturbed nothing at the other site
    actor: near
    that: running.exists(p, p.pid == saved.steady)
