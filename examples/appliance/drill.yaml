proves: The published names follow the store through a power loss and a restore
steps:
  - backup: factory
  - apply:
      objects:
        - {apiVersion: example.com/v1, kind: Host, metadata: {name: nas}, spec: {address: 10.0.0.9}}
  - powerLoss: server
  - expect: files.exists(name, files[name] == "10.0.0.9 nas\n")
  - restore: factory
  - expect: size(files) == 0
