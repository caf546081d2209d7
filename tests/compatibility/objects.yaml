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
---
# 0.1.0 has none of the rest.
{apiVersion: v1, kind: Namespace, metadata: {name: held, labels: {keelson.dev/inert: "true"}}}
---
apiVersion: keelson.dev/v1
kind: ProcessSet
metadata: {name: db, namespace: held}
spec:
  replicas: 2
  template: {command: [sleep, "1"], ports: [{name: client}]}
  drain: {command: [echo, "0"], stallTimeoutSeconds: 60}
---
{apiVersion: keelson.dev/v1, kind: Volume, metadata: {name: spare}, spec: {}}
---
{apiVersion: keelson.dev/v1, kind: Location, metadata: {name: north, labels: {cold: "true"}}}
---
apiVersion: keelson.dev/v1
kind: Placement
metadata: {name: everywhere}
spec: {locationSelectors: [{}], namespaceSelectors: [{matchLabels: {keelson.dev/inert: "true"}}]}
---
apiVersion: keelson.dev/v1
kind: StatusSummary
metadata: {name: all}
spec: {aggregates: [{name: reports, function: Count}]}
---
apiVersion: keelson.dev/v1
kind: Service
metadata: {name: db, namespace: held}
spec: {selector: {keelson.dev/set: db}, ports: [{name: client, port: 5000}]}
---
apiVersion: keelson.dev/v1
kind: Autoscaler
metadata: {name: db, namespace: held}
spec: {scaleTargetRef: {kind: ProcessSet, name: db}, minReplicas: 2, maxReplicas: 4}
