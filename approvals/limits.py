"""Limits on what agents and people send. A sandbox's limits are in its profile."""

from datetime import timedelta

CODE_BYTES = 1024 * 1024
CODE_LINES = 100_000
BLOCKS = 100
NAME_LENGTH = 64
TITLE_LENGTH = 200
CONTEXT_LENGTH = 20_000
REASON_LENGTH = 4_000
MODEL_OUTPUT_LENGTH = 20_000
HELD_REQUESTS = 100
REHEARSALS = 10
GLOBS = 100
OUTLINES = 50
WORKSPACE_UPDATES = 5_000
SAVED_REASONS = 9
COMMENTS = 200
GROUP = 100
STANDING_APPROVALS = 500
STANDING_DAYS = 30
POLICY_LENGTH = 100_000
DEFAULT_TIMEOUT = 60

APPROVAL_LIFETIME = timedelta(seconds=60)
# How long an agent with no open socket still counts as waiting.
AGENT_GRACE = timedelta(seconds=10)
SESSION_APPROVAL_LIFETIME = timedelta(hours=24)
ABANDONED_SESSION = timedelta(days=7)
