"""deploy/kubernetes, against the real API server."""

import json

import pytest

from tests.cluster.rig import MANIFESTS


def test_the_whole_of_it_is_admitted_with_no_warning(place):
    # A Deployment whose pods break the standard draws only a warning, and only if asked to.
    warn = "pod-security.kubernetes.io/warn=restricted"
    place.cluster.kubectl("label", "namespace", place.console_namespace, warn)
    options = ("--dry-run=server", "--warnings-as-errors", "--server-side", "--force-conflicts")

    applied = place.cluster.kubectl("apply", *options, "-f-", given=place.rendered(MANIFESTS))

    assert {"deployment.apps/web", "deployment.apps/runner"} <= {*applied.split()}


def test_the_namespace_admits_a_sandbox_but_no_pod_below_the_restricted_standard(place):
    from sandbox.backends.kubernetes import walls

    def as_the_runner(pod):
        options = ("--namespace", place.namespace, "--dry-run=server", "-f-")
        given = json.dumps(pod)
        return place.cluster.attempt("create", *options, given=given, kubeconfig=place.kubeconfig)

    pod = walls.pod(place.profile(), place.cluster.image, "trial", {}, walls.Role.SANDBOX)
    assert as_the_runner(pod).returncode == 0
    del pod["spec"]["securityContext"]["seccompProfile"]
    assert 'violates PodSecurity "restricted' in as_the_runner(pod).stderr


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("create pods -n {sandboxes}", "yes"),
        ("create pods --subresource attach -n {sandboxes}", "yes"),
        ("create pods --subresource exec -n {sandboxes}", "no"),
        ("get pods --subresource log -n {sandboxes}", "no"),
        ("get secrets -n {sandboxes}", "no"),
        ("delete networkpolicies -n {sandboxes}", "no"),
        ("create pods -n {console}", "no"),
        ("get secrets -n {console}", "no"),
        ("list pods --all-namespaces", "no"),
        ("patch namespaces/{sandboxes} -n {sandboxes}", "no"),
    ],
)
def test_what_a_runner_may_do(place, question, answer):
    words = question.format(sandboxes=place.namespace, console=place.console_namespace).split()

    asked = place.cluster.attempt("auth", "can-i", *words, kubeconfig=place.kubeconfig)

    assert asked.stdout.split()[0] == answer
