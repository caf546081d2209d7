proves: Faults of every kind, in an order drawn from the seed, break no promise
parameters:
  faults: 10
  rate: 400
  valueBytes: 300
load: {rate: $(drill.rate), valueBytes: $(drill.valueBytes)}
start:
  objects:
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: worker}
      spec: {command: [$(drill.program), drill-helper, idle, worker, a]}
always:
  - says: the Process never runs twice at once
    that: running.filter(p, p.command.contains(" idle worker ")).size() <= 1
steps:
  - inOrder: [backup: old, copy: old, mark: old]
  - repeat:
      times: $(drill.faults)
      steps:
        - sleep: 0s..500ms
        # The fault may then strike while the controller replaces the program.
        - oneOf:
            - patch:
                object: process/worker
                merge: {spec: {command: [$(drill.program), drill-helper, idle, worker, a]}}
            - patch:
                object: process/worker
                merge: {spec: {command: [$(drill.program), drill-helper, idle, worker, b]}}
        - oneOf:
            - oneOf: &harmless
                - kill: {for: 0s..200ms}
                - stop: {for: 0s..200ms}
                - powerLoss: {for: 0s..200ms}
                - freeze: {for: 100ms..2500ms}
                - partition: {for: 100ms..2500ms}
                - partition: {how: refusing, for: 100ms..500ms}
                - compact:
            - oneOf: *harmless
            - oneOf:
                - diskFull: {for: 0s..300ms}
                - inOrder: [diskFull, powerLoss: {for: 0s}, freeDisk]
                - inOrder: [diskFull, oneOf: [kill: {for: 0s}, powerLoss: {for: 0s}], freeDisk]
                - inOrder: [clock: {back: 1s..720h}, oneOf: *harmless, resetClock]
                - inOrder: [clock: {ahead: 1s..12h}, oneOf: *harmless, resetClock]
            - oneOf: &going-back
                - inOrder: [backup, oneOf: *harmless, writes: 20, restore]
                - inOrder: [copy, oneOf: *harmless, writes: 20, copyBack]
                - inOrder: [copy, writes: 20, copyBack, writes: 20, copyBack]
                - inOrder: [mark, oneOf: *harmless, writes: 20, rewind]
                # These may reach past other goings-back, into a future that was given up.
                - oneOf: &old
                    - restore: old
                    - copyBack: old
                    - rewind: old
                    - restore: {source: archive, from: old}
                - inOrder: [oneOf: [backup: old, copy: old, mark: old], oneOf: *old]
                - restore: {source: archive, maxLoss: 30s}
                - inOrder:
                    - mark
                    - oneOf: *harmless
                    - restore: {source: archive, from: latest, storeLost: true}
            - inOrder:
                - oneOf: [clock: {back: 1s..720h}, writes: 1]
                - oneOf: *going-back
                - resetClock
  - converge
expect:
  - says: the program that runs is the one declared
    that: >
      running.exists(p, p.pid == objects.processes.worker.status.pid &&
                        p.command == objects.processes.worker.spec.command.join(" "))
