proves: A full disk loses nothing, reads go on, and writes resume when there is room
load: {}
steps:
  - put: {key: /app/mode, value: working}
  - writes: 200
  - diskFull:
  - only: keelson
    expect:
      says: reads go on while the disk is full
      that: keys["/app/mode"] == "working"
      for: 1s
  - freeDisk:
  - writes: 200
  - diskFull:
  - kill: {for: 100ms}
    only: keelson
  - only: keelson
    expect:
      says: the server starts and reads on a full disk
      that: keys["/app/mode"] == "working"
  - freeDisk:
  - writes: 200
  - diskFull:
  - powerLoss:
  - freeDisk:
  - start:
  - writes: 200
expect:
  - says: what was written before is still there
    that: keys["/app/mode"] == "working"
