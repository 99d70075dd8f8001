"""A stand-in for a network plug-in that enforces NetworkPolicy, chained after a real one.

It reads the policies once, as a pod starts, and writes firewall rules in the pod's own network
namespace. It knows `matchLabels` and ports, and takes any peer to mean every pod.
"""

import json
import os
import ssl
import subprocess
import sys
import urllib.request

# Pods in a namespace whose name ends so get the real plug-in alone, which ignores policies.
UNENFORCED = "-unenforced"
PODS = "10.201.0.0/24"
_DIRECTIONS = {"Ingress": ("INPUT", "-i", "-s"), "Egress": ("OUTPUT", "-o", "-d")}


def _get(settings, path):
    headers = {"Authorization": f"Bearer {settings['token']}"}
    request = urllib.request.Request(f"https://10.200.0.1{path}", headers=headers)
    trusting = urllib.request.HTTPSHandler(
        context=ssl.create_default_context(cafile=settings["ca"])
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting)
    with opener.open(request, timeout=20) as answer:
        return json.load(answer)


def _rules(policies):
    for direction, (chain, interface, peer) in _DIRECTIONS.items():
        if isolating := [policy for policy in policies if direction in policy["policyTypes"]]:
            yield f"-A {chain} {interface} lo -j ACCEPT"
            yield f"-A {chain} -m conntrack --ctstate ESTABLISHED -j ACCEPT"
            for rule in (rule for each in isolating for rule in each.get(direction.lower(), ())):
                for port in rule["ports"]:
                    service = f"-p {port['protocol']} --dport {port['port']}"
                    yield f"-A {chain} {peer} {PODS} {service} -j ACCEPT"
            yield f"-A {chain} -j DROP"


def _enforce(settings, namespace, pod):
    labels = _get(settings, f"/api/v1/namespaces/{namespace}/pods/{pod}")["metadata"].get("labels")
    listed = _get(settings, f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies")
    policies = [
        item["spec"]
        for item in listed["items"]
        if item["spec"]["podSelector"].get("matchLabels", {}).items() <= (labels or {}).items()
    ]
    table = "\n".join(["*filter", *_rules(policies), "COMMIT", ""])
    command = ["nsenter", f"--net={os.environ['CNI_NETNS']}", "iptables-restore"]
    subprocess.run(command, input=table, text=True, check=True)


if __name__ == "__main__" and os.environ["CNI_COMMAND"] == "ADD":
    given = json.load(sys.stdin)
    about = dict(pair.split("=", 1) for pair in os.environ["CNI_ARGS"].split(";"))
    if not about["K8S_POD_NAMESPACE"].endswith(UNENFORCED):
        _enforce(given, about["K8S_POD_NAMESPACE"], about["K8S_POD_NAME"])
    json.dump(given["prevResult"], sys.stdout)
