"""Drives a server on the given loopback port with Debian's python3-etcd3."""
import io
import sys

import etcd3


def expect(actual, wanted):
    if actual != wanted:
        sys.exit(f"got {actual!r}, wanted {wanted!r}")


client = etcd3.client("127.0.0.1", int(sys.argv[1]), timeout=60,
                      grpc_options=[("grpc.enable_http_proxy", 0)])
events, cancel = client.watch_prefix("py/")

client.put("py/a", "1")
expect(client.get("py/a")[0], b"1")
expect(client.replace("py/a", "wrong", "2"), False)
expect(client.replace("py/a", "1", "2"), True)

lease = client.lease(600)
client.put("py/b", "3", lease=lease)
expect(lease.refresh()[0].TTL, 600)
expect(list(lease.keys), [b"py/b"])
expect([value for value, _ in client.get_prefix("py/", sort_order="descend")], [b"3", b"2"])
lease.revoke()

expect([(type(event).__name__, event.key) for event in (next(events) for _ in range(4))],
       [("PutEvent", b"py/a"), ("PutEvent", b"py/a"), ("PutEvent", b"py/b"),
        ("DeleteEvent", b"py/b")])
cancel()

with client.lock("job") as lock:
    expect(lock.is_acquired(), True)
expect(client.status().leader.name, "default")
expect(list(client.list_alarms()), [])
snapshot = io.BytesIO()
client.snapshot(snapshot)
expect(len(snapshot.getvalue()) % 512, 32)
