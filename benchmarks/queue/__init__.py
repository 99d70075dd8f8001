"""How quick the queue is for a reviewer, and what waiting agents cost."""
