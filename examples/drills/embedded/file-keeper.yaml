proves: The folder follows the File objects through crashes and a restore
steps:
  # On the test kit, with a crash before and after each of the controller's steps.
  - everyMoment:
      changes:
        - objects: &motd
            - {apiVersion: example.com/v1, kind: File, metadata: {name: motd}, spec: {text: hello}}
        - {patch: file/motd, merge: {spec: {text: goodbye}}}
        - {delete: file/motd}

  # In a real server.
  - apply: {objects: *motd}
  - expect: files.motd == "hello"
  - backup
  - patch: {object: file/motd, merge: {spec: {text: goodbye}}}
  - powerLoss: {for: 100ms}
  - expect: files.motd == "goodbye"
  - restore
  - converge
expect:
  - says: the file is as the backup has it
    that: files.motd == "hello"
