# The namespace that code runs in. Keep nothing else there: whoever makes pods can read its secrets.
resources: [namespace.yaml, network-policies.yaml, runner-role.yaml]
