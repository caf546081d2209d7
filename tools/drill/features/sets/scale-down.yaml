proves: A set that shrinks under writes loses no key, though the server is killed during a drain.
start:
  objects:
    - apiVersion: keelson.dev/v1
      kind: ProcessSet
      metadata: {name: db}
      spec:
        replicas: 4
        pruneVolumes: true
        template:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), serve]
        bootstrap:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), join]
        join:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), join]
        drain:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), drain]
        undrain:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), undrain]
        remove:
          command: [$(drill.program), drill-helper, shard, $(drill.shared), remove]
steps:
  - expect:
      says: four members take writes
      that: size(shards.keys) == 4 && shards.keys["db-3"] >= 20
  # Left alone, a drain is over too soon for the kill to be sure of striking it.
  - run: {command: [$(drill.program), drill-helper, shard, $(drill.shared), delayed-jam]}
  - patch: {object: processsets/db, merge: {spec: {replicas: 2}}}
  - expect:
      says: db-3 is part of the way through its drain
      that: has(files.stuck) && shards.draining == ["db-3"] && shards.keys["db-3"] > 0
  - kill
  - run: {command: [$(drill.program), drill-helper, shard, $(drill.shared), unjam]}
  - sleep: 500ms
  - start
  - expect:
      says: the set settles at two replicas
      that: >-
        objects.processsets["db"].status.replicas == 2 &&
        objects.processsets["db"].status.conditions.exists(c, c.type == "Ready" && c.status == "True")
always:
  - shards.lost == 0
  - size(shards.draining) <= 1
expect:
  - running.filter(p, p.command.endsWith("shared serve")).size() == 2
  - size(shards.keys) == 2 && size(shards.draining) == 0
  - size(objects.volumes) == 2
  - shards.acknowledged > 80 && shards.lost == 0
