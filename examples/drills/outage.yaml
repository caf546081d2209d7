# keelson drill run examples/drills/outage.yaml
proves: The counter outlives its server, comes back after a power cut, and survives a restore

start:
  manifests: counter.yaml
load: {rate: 100}

steps:
  - expect: objects.processes.counter.status.phase == "Running" && has(files.count)
  - save: {as: pid, value: objects.processes.counter.status.pid}
  - backup: good

  - kill: server
  - save: {as: count, value: int(files.count.trim())}
  - expect:
      says: it counts on while the server is down
      that: int(files.count.trim()) > saved.count
  - start: server
  - expect:
      says: the server adopts it
      that: objects.processes.counter.status.pid == saved.pid
      for: 500ms

  - powerLoss: {for: 200ms}
  - expect:
      says: it is started again after a power cut
      that: running.exists(p, p.pid == objects.processes.counter.status.pid && p.pid != saved.pid)

  - delete: configmap/counter
  - restore: good
  - converge

expect:
  - says: the restore brings its settings back
    that: objects.configmaps.counter.data.STEP == "1"
