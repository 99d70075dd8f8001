"""Lists the backends. Each has a folder here, and one line below."""

import pkgutil

from sandbox.backends.description import Description

# The first is the default.
_LISTED = (
    "sandbox.backends.docker.description:Docker",
    "sandbox.backends.jupyter.description:Jupyter",
    "sandbox.backends.kubernetes.description:Kubernetes",
    "sandbox.backends.azure.description:Azure",
    "sandbox.backends.local.description:Local",
)

BACKENDS: dict[str, type[Description]] = {
    each.name: each for each in map(pkgutil.resolve_name, _LISTED)
}
