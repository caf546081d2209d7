# A web server on port 8080 that grows with its load, and is updated without failing a request.
#
#   keelson apply -f examples/web/web.yaml --wait
#   curl http://127.0.0.1:8080/
#   wrk -d60s http://127.0.0.1:8080/ &
#   keelson get autoscalers
#
# Change VERSION and apply it again while the load runs.
apiVersion: keelson.dev/v1
kind: ProcessSet
metadata:
  name: web
spec:
  # No `replicas`: the Autoscaler sets it, and applying this file again must not put it back.
  template:
    command: [python3, $(KEELSON_FILES)/server.py]
    files:
      - {path: server.py, configMapKeyRef: {name: web, key: server.py}}
    env:
      - {name: VERSION, value: "1"}
    ports:
      - name: http
    readinessProbe:
      httpGet: {port: http, host: $(KEELSON_NODE_ADDRESS)}
    requests: {cpu: 250m}
---
apiVersion: keelson.dev/v1
kind: Service
metadata:
  name: web
spec:
  selector: {keelson.dev/set: web}
  ports:
    - {name: http, port: 8080}
---
apiVersion: keelson.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {kind: ProcessSet, name: web}
  minReplicas: 2
  maxReplicas: 4
  periodSeconds: 5
  warmUpSeconds: 5
  scaleDown: {stabilizationWindowSeconds: 60}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  server.py: |
    import os
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Hello(BaseHTTPRequestHandler):
        def do_GET(self):
            body = "{KEELSON_NAME}, version {VERSION}\n".format(**os.environ).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 1024

    address = os.environ["KEELSON_NODE_ADDRESS"], int(os.environ["KEELSON_PORT_HTTP"])
    Server(address, Hello).serve_forever()
