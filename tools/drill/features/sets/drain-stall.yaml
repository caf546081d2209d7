proves: A drain that stalls is reported and loses nothing, can be called off, and ends once it is free.
start:
  objects:
    - apiVersion: keelson.dev/v1
      kind: ProcessSet
      metadata: {name: db}
      spec:
        replicas: 3
        pruneVolumes: true
        template:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), serve]
        bootstrap:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), join]
        join:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), join]
        drain:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), drain]
          stallTimeoutSeconds: 1
        undrain:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), undrain]
        remove:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), remove]
steps:
  - expect:
      says: three members take writes
      that: size(shards.keys) == 3 && shards.keys["db-2"] >= 5
  - save: {as: pid, value: 'objects.processes["db-2"].status.pid'}
  - run: {command: [$(drill.program), drill-helper, shard, $(drill.shared), jam]}
  - patch: {object: processsets/db, merge: {spec: {replicas: 2}}}
  - expect:
      says: the stall is reported, and db-2 runs on with its data
      for: 1s
      that: >-
        objects.processsets["db"].status.conditions.exists(c, c.type == "DrainStalled" && c.status == "True") &&
        shards.keys["db-2"] >= 5 && running.exists(p, p.pid == saved.pid)
  - save: {as: held, value: 'shards.keys["db-2"]'}
  - patch: {object: processsets/db, merge: {spec: {replicas: 3}}}
  - expect:
      says: the drain is called off, and the same program takes writes again
      that: >-
        objects.processsets["db"].status.conditions.exists(c, c.type == "DrainStalled" && c.status == "False") &&
        shards.keys["db-2"] > saved.held && running.exists(p, p.pid == saved.pid)
  - patch: {object: processsets/db, merge: {spec: {replicas: 2}}}
  - expect:
      says: the second drain stalls too
      that: objects.processsets["db"].status.conditions.exists(c, c.type == "DrainStalled" && c.status == "True")
  - run: {command: [$(drill.program), drill-helper, shard, $(drill.shared), unjam]}
  - expect:
      says: it ends by itself once keys can move
      that: objects.processsets["db"].status.replicas == 2 && size(objects.volumes) == 2
always:
  - shards.lost == 0
expect:
  - running.filter(p, p.command.endsWith("shared serve")).size() == 2
  - size(shards.keys) == 2 && size(shards.draining) == 0
  - shards.acknowledged > 15 && shards.lost == 0
