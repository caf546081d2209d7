# A supervised program. It is started again if it ends, and keeps running while the server is down.
apiVersion: keelson.dev/v1
kind: Process
metadata:
  name: hello
spec:
  command:
    - sh
    - -c
    - while true; do echo "$GREETING from pid $$ at $(date +%T)"; sleep 5; done
  env:
    - name: GREETING
      value: Hello
