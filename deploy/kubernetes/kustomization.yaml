# The whole of Mayrun. docs/kubernetes.md has the steps, and an overlay to start from.
resources: [sandboxes, console]
