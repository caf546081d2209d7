"""Lists and watches ConfigMaps with the Kubernetes client, and prints what it sees."""

import sys

from kubernetes import client, config, watch

config.load_kube_config(sys.argv[1])
core = client.CoreV1Api()
print(client.VersionApi().get_code().git_version)
start = core.list_namespaced_config_map("default").metadata.resource_version

core.create_namespaced_config_map("default", {"metadata": {"name": "py"}, "data": {"a": "1"}})
core.patch_namespaced_config_map("py", "default", {"data": {"a": "2"}})
print("watching", flush=True)
for event in watch.Watch().stream(
    core.list_namespaced_config_map, "default", resource_version=start
):
    print(event["type"], event["object"].metadata.name, event["object"].data["a"], flush=True)
    if event["type"] == "DELETED":
        break
