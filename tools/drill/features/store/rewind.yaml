proves: A rewind undoes a bad change on a running server, as ordinary events, and can be undone
load: {}
start:
  objects:
    - &web
      apiVersion: keelson.dev/v1
      kind: Process
      metadata: {name: web}
      spec: {command: [$(drill.program), drill-helper, idle, good]}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: working}}
steps:
  - expect: &good
      says: the good version runs alone, with its settings
      that: >
        running.exists(p, p.command.endsWith("idle good")) &&
        !running.exists(p, p.command.endsWith("idle bad")) &&
        objects.configmaps.settings.data.mode == "working"
  - writes: 300
  - mark: before
  - apply:
      objects:
        - <<: *web
          spec: {command: [$(drill.program), drill-helper, idle, bad]}
  - delete: configmap/settings
  - expect: &bad
      says: the bad version runs alone, with no settings
      that: >
        running.exists(p, p.command.endsWith("idle bad")) &&
        !running.exists(p, p.command.endsWith("idle good")) &&
        !has(objects.configmaps.settings)
  - writes: 300
  - mark: after
  - rewind: before
  - expect: *good
  - writes: 300
  - rewind: after
  - expect: *bad

  # With the history gone, and after a crash, the earlier state comes from the archive.
  - writes: 300
  - compact:
  - kill: {for: 100ms}
  - rewind: before
  - expect: *good
  - writes: 300
  - converge:
