proves: A Service follows its ready replicas, and neither a rolling update nor a scale-down fails a request.
start:
  objects:
    - apiVersion: keelson.dev/v1
      kind: ProcessSet
      metadata: {name: web}
      spec:
        replicas: 3
        minReadySeconds: 0
        template:
          # Each request takes 100 ms, and SIGTERM cuts off those that are under way.
          command: [$(drill.program), drill-helper, web, v1, "100"]
          ports: [{name: http}]
          readinessProbe: {tcpSocket: {port: http}, timeoutSeconds: 10}
    - apiVersion: keelson.dev/v1
      kind: Service
      metadata: {name: web}
      spec:
        selector: {keelson.dev/set: web}
        ports: [{name: http}]
steps:
  - expect:
      says: DNS names the three replicas
      that: dns["web"] == ["web-0", "web-1", "web-2"]
  - traffic: {service: web, callers: 8}
  - expect:
      says: each replica gets requests
      that: size(traffic.answers) == 3
  - patch:
      object: processsets/web
      merge: {spec: {template: {command: [$(drill.program), drill-helper, web, v2, "100"]}}}
  - expect:
      says: each replica answers with the new version
      that: '["web-0 v2", "web-1 v2", "web-2 v2"].all(answer, answer in traffic.answers)'
  - patch: {object: processsets/web, merge: {spec: {replicas: 2}}}
  - expect:
      says: web-2 has stopped, and DNS no longer names it
      that: >-
        size(running.filter(one, one.command.contains("drill-helper web"))) == 2 &&
        dns["web"] == ["web-0", "web-1"]
  # The proxy is part of the server, so its connections end with it.
  - traffic: {service: web, callers: 0}
  - save: {as: before, value: '[traffic.served, objects.services["web"].status.ports]'}
  - kill: {for: 200ms}
  - expect:
      says: the restarted server has the same names and the same port
      that: dns["web"] == ["web-0", "web-1"] && objects.services["web"].status.ports == saved.before[1]
  - traffic: {service: web}
  - expect:
      says: requests are served again
      that: traffic.served > saved.before[0] + 8
  - traffic: {service: web, callers: 0}
always:
  - traffic.firstFailure == ""
expect:
  - traffic.failed == 0 && traffic.served > 30
