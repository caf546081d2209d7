# Every shop has a till, and those with a kiosk have a screen.
apiVersion: keelson.dev/v1
kind: Placement
metadata: {name: everywhere}
spec:
  locationSelectors: [{}]
  namespaceSelectors:
    - matchLabels: {audience: all}
---
apiVersion: keelson.dev/v1
kind: Placement
metadata: {name: kiosks}
spec:
  locationSelectors:
    - matchLabels: {kiosk: "true"}
  namespaceSelectors:
    - matchLabels: {audience: kiosks}
---
# One answer back: how the processes are doing in each region.
apiVersion: keelson.dev/v1
kind: StatusSummary
metadata: {name: health}
spec:
  objects: {resource: processes}
  groupBy:
    - {name: region, expression: location.labels.region}
  aggregates:
    - {name: processes, function: Count}
    - {name: ready, function: Count, expression: report.ready}
    - {name: restarts, function: Sum, expression: status.?restarts}
