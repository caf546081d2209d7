proves: After a restore, no watcher, cache or controller is left believing in the lost future
load: {}
steps:
  - only: keelson
    apply:
      objects:
        - apiVersion: keelson.dev/v1
          kind: Process
          metadata: {name: known}
          spec: {command: [$(drill.program), drill-helper, idle, known]}
  - only: keelson
    expect: {says: the first Process runs, that: objects.processes.known.status.phase == "Running"}
  - only: keelson
    save: {as: pid, value: objects.processes.known.status.pid}
  - put: {key: /app/mode, value: saved}
  - writes: 300
  - backup: monday

  - put: {key: /app/mode, value: lost}
  - only: keelson
    apply:
      objects:
        - apiVersion: keelson.dev/v1
          kind: Process
          metadata: {name: forgotten}
          spec: {command: [$(drill.program), drill-helper, idle, forgotten]}
  - only: keelson
    expect:
      says: the second Process runs
      that: running.exists(p, p.command.endsWith("idle forgotten"))
  - writes: 600
  - restore: monday
  - expect: {says: the store is as in the backup, that: 'keys["/app/mode"] == "saved"'}
  - only: keelson
    expect:
      says: the Process that the backup lacks is stopped, and the other keeps its pid
      that: >
        !running.exists(p, p.command.endsWith("idle forgotten")) &&
        running.exists(p, p.pid == saved.pid) && objects.processes.known.status.pid == saved.pid
  - writes: 200

  # The other ways of going back, and the same copy twice with the clock set back.
  - only: keelson
    inOrder:
      - mark: noon
      - writes: 200
      - restore: {source: archive, from: noon, storeLost: true}
      - writes: 200
      - copy: image
      - writes: 200
      - copyBack: image
      - writes: 200
      - clock: {back: 24h}
      - copyBack: image
      - writes: 200
      - converge:
