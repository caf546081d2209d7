proves: Three servers on one store lose no write and stop no Process when their leader is lost
actors:
  - {name: db, kind: store}
  - {name: a, kind: server, flags: [--store, "etcd://$(drill.link.db)", --leader-timeout, 2s, --node-name, a]}
  - {name: b, kind: server, flags: [--store, "etcd://$(drill.link.db)", --leader-timeout, 2s, --node-name, b]}
  - {name: c, kind: server, flags: [--store, "etcd://$(drill.link.db)", --leader-timeout, 2s, --node-name, c]}
start:
  objects:
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: web}
      spec:
        command: [$(drill.program), drill-helper, witness, $(drill.shared)/web]
steps:
  - expect: {actor: a, says: a Process runs, that: 'files["web"].matches("^[abc] \\d+\n$")'}
  - writeObjects: {actors: [a, b, c]}
  - loseLeader: {actors: [a, b, c], how: kill}
  - loseLeader: {actors: [a, b, c], how: freeze}
  - loseLeader: {actors: [a, b, c], how: partition}
  - checkObjects: {actors: [a, b, c]}
  - expect:
      actor: a
      says: the Process is ready, and has been started only once
      that: >
        files["web"].matches("^[abc] \\d+\n$") &&
        objects.processes.web.status.conditions.exists(c, c.type == "Ready" && c.status == "True")
