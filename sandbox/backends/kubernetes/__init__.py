"""Sandboxes as pods. Importing this package does not load the Kubernetes client."""
