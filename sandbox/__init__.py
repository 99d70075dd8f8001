"""Containment: runs code blocks against a workspace, and knows nothing of approvals."""
