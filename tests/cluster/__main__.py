"""Runs a command against the cluster that TEST_CLUSTER_KUBECONFIG names, or else one of its own."""

import os
import signal
import subprocess
import sys
import time

from sandbox.profiles import DEFAULT_IMAGE
from tests.cluster.own import images, node, tools

NAME_ONE = (
    "Set TEST_CLUSTER_KUBECONFIG and TEST_CLUSTER_IMAGE to use another. "
    "See docs/guides/kubernetes.md."
)
READY_SECONDS = 300


def main(command):
    if os.environ.get("TEST_CLUSTER_KUBECONFIG"):
        return subprocess.call(command)
    if lacks := node.lacking():
        return f"A cluster of the tests' own needs {', '.join(lacks)}. {NAME_ONE}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with node.running() as own:
        print(f"Starting a cluster in {own.folder}", flush=True)
        settings = {
            "TEST_CLUSTER_NODE": str(own.folder),
            "TEST_CLUSTER_KUBECONFIG": str(own.kubeconfig),
            "TEST_CLUSTER_IMAGE": images.load_from_docker(own.folder, DEFAULT_IMAGE),
        }
        tools.unpack_console()
        deadline = time.monotonic() + READY_SECONDS
        while not own.is_ready():
            if time.monotonic() > deadline:
                return f"The node never became ready.\n{own.last_words()}"
            time.sleep(2)
        return subprocess.call([*own.entering("--net"), *command], env=os.environ | settings)


sys.exit(main(sys.argv[1:]))
