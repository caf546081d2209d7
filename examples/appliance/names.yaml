proves: The published names follow the store through a power loss and a restore
steps:
  - backup: factory
  - apply:
      objects:
        - {apiVersion: example.com/v1, kind: Host, metadata: {name: nas}, spec: {address: 10.0.0.9}}
  - powerLoss: {actor: server, for: 100ms}
  - expect:
      says: the name is published
      that: files.exists(name, files[name] == "10.0.0.9 nas\n")
  - restore: factory
  - expect: {says: the restore takes it away, that: size(files) == 0}
