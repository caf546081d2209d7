proves: A set grows when its programs' children use CPU and shrinks when they stop, within its bounds.
start:
  objects:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: demand}
      data: {millicores: "200"}
    - apiVersion: keelson.dev/v1
      kind: ProcessSet
      metadata: {name: work}
      spec:
        replicas: 1
        minReadySeconds: 0
        template:
          command: [$(drill.program), drill-helper, burn, $(KEELSON_FILES)/millicores]
          files: [{path: millicores, configMapKeyRef: {name: demand, key: millicores}}]
          # Far below the demand, so that even a busy machine lets them exceed it.
          requests: {cpu: 30m}
    - apiVersion: keelson.dev/v1
      kind: Autoscaler
      metadata: {name: work}
      spec:
        scaleTargetRef: {name: work}
        maxReplicas: 3
        periodSeconds: 1
        warmUpSeconds: 0
        scaleDown: {stabilizationWindowSeconds: 2}
steps:
  - expect:
      says: three replicas run, and the status says that it would take more
      that: >-
        objects.processsets["work"].status.readyReplicas == 3 &&
        objects.autoscalers["work"].status.reason == "AtMaximum" &&
        objects.autoscalers["work"].status.currentCPUUtilizationPercentage > 70
  - kill: {for: 200ms}
  - expect:
      says: a restarted server, which has no measurements yet, keeps all three
      that: objects.processsets["work"].spec.replicas == 3
      within: 0s
      for: 1500ms
  - patch: {object: configmaps/demand, merge: {data: {millicores: "0"}}}
  - expect:
      says: idle, it comes down to one replica
      that: >-
        objects.processsets["work"].spec.replicas == 1 &&
        size(running.filter(one, one.command.contains("drill-helper burn"))) == 1
always:
  - objects.processsets["work"].spec.replicas in [1, 2, 3]
expect:
  - objects.autoscalers["work"].status.currentCPUUtilizationPercentage < 70
