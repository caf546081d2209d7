# A program that counts in a file, in steps that a ConfigMap sets. outage.yaml puts it to the test.
apiVersion: v1
kind: ConfigMap
metadata:
  name: counter
data:
  STEP: "1"
---
apiVersion: keelson.dev/v1
kind: Process
metadata:
  name: counter
spec:
  command:
    - sh
    - -c
    - |
      while sleep 0.1; do
        echo $(( $(cat count 2>/dev/null || echo 0) + STEP )) > next && mv next count
      done
  workingDir: $(drill.shared)
  envFrom:
    - configMapRef: {name: counter}
