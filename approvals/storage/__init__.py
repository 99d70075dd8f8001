"""Where stored files are kept. `approvals.store` reaches either through Django's storage API."""
