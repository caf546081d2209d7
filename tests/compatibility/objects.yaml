# What every fixture holds. None of it runs for long.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer, default: 3}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, labels: {tier: a}}, spec: {}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {greeting: "grüß dich"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: not-a-real-one}}
---
apiVersion: keelson.dev/v1
kind: Process
metadata: {name: once}
spec: {command: ["true"], restartPolicy: Never, env: [{name: MODE, value: kept}]}
