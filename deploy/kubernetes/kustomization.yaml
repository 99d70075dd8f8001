# The whole of Mayrun. docs/guides/kubernetes.md has the steps, and an overlay to start from.
resources: [sandboxes, console]
