proves: A power cut loses no acknowledged write, and watchers resume with no gap
parameters:
  cuts: 10
load: {rate: 1000, valueBytes: 700}
steps:
  - only: keelson
    apply:
      objects:
        - apiVersion: keelson.dev/v1
          kind: Process
          metadata: {name: sleeper}
          spec: {command: [$(drill.program), drill-helper, idle]}
  - repeat:
      times: $(drill.cuts)
      steps:
        - sleep: 100ms..700ms
        - powerLoss: {for: 0s..200ms}
  - only: keelson
    expect:
      says: the Process runs again
      that: running.exists(p, p.pid == objects.processes.sleeper.status.pid)
  - only: keelson
    converge:
