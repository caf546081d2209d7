# Three shops. Placements choose among them by these labels.
apiVersion: keelson.dev/v1
kind: Location
metadata:
  name: lisbon
  labels: {region: south, kiosk: "true"}
---
apiVersion: keelson.dev/v1
kind: Location
metadata:
  name: oslo
  labels: {region: north, kiosk: "true"}
---
apiVersion: keelson.dev/v1
kind: Location
metadata:
  name: tromso
  labels: {region: north}
