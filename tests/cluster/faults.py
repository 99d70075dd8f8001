import json

from tests.sandbox.driver import shell


def evict(place, name):
    """As `kubectl drain` does."""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/{place.namespace}/pods/{name}/eviction"
    place.cluster.kubectl("create", "--raw", path, "-f-", given=json.dumps(eviction))


def interrupted(session, fault):
    """The outcome of a run that meets the fault, which is given the name of its pod."""
    name = session.start().pod.name
    code = shell("echo begun; touch unkept; sleep 600")
    return session.run(code, timeout=300, on_output=lambda _: fault(name))
