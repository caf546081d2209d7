# What the shops run. The namespaces are inert, so the hub starts none of it.
apiVersion: v1
kind: Namespace
metadata:
  name: till
  labels: {keelson.dev/inert: "true", audience: all}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prices, namespace: till}
data:
  COFFEE: "2.50"
---
apiVersion: keelson.dev/v1
kind: Process
metadata: {name: till, namespace: till}
spec:
  command: [sh, -c, 'while true; do echo "coffee costs `cat $KEELSON_FILES/coffee`"; sleep 5; done']
  files:    # Unlike variables, files are updated while it runs.
    - {path: coffee, configMapKeyRef: {name: prices, key: COFFEE}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: kiosk
  labels: {keelson.dev/inert: "true", audience: kiosks}
---
apiVersion: keelson.dev/v1
kind: Process
metadata: {name: screen, namespace: kiosk}
spec:
  command: [sh, -c, 'while true; do echo "showing the offers"; sleep 5; done']
