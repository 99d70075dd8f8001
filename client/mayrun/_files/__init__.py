"""The user's files: what goes up to a workspace, and how its changes come back to `work_dir`."""
