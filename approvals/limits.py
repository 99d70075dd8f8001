"""Limits on what agents and people send. A sandbox's limits are in its profile."""

from datetime import timedelta

CODE_BYTES = 1024 * 1024
CODE_LINES = 100_000
BLOCKS = 100
NAME_LENGTH = 64
KEY_LENGTH = 200
TITLE_LENGTH = 200
CONTEXT_LENGTH = 20_000
REASON_LENGTH = 4_000
MODEL_OUTPUT_LENGTH = 20_000
HELD_REQUESTS = 100
JOINED_KEYS = 1_000
REHEARSALS = 10
GLOBS = 100
EXCLUDED_GLOBS = 10_000
OUTLINES = 50
WORKSPACE_UPDATES = 5_000
SAVED_REASONS = 9
COMMENTS = 200
GROUP = 100
SESSIONS_LISTED = 200
STANDING_APPROVALS = 500
STANDING_DAYS = 30
POLICY_LENGTH = 100_000
DEFAULT_TIMEOUT = 60

DATASETS_A_SESSION = 8
DATASET_FILES = 100_000
DATASET_BYTES = 1024**4
# Of each dataset, how many files a model is told of.
DATASET_SAMPLE = 10
# Of each dataset, how many Python files and scripts a person is shown, and lets load.
DATASET_MODULES = 1_000
# How many of a dataset's files and folders one file operation goes through.
DATASET_FILES_LISTED = 20_000

# Of a session. They are no runs, and only one that is held and discarded counts as a failure.
FILE_OPERATIONS = 5_000
FILE_BYTES = 32 * 1024 * 1024
# For whatever scans a whole file, as an edit does several times.
EDITED_BYTES = 4 * 1024 * 1024
SEARCH_BYTES = 64 * 1024 * 1024
SEARCH_SECONDS = 15
PICTURE_BYTES = 512_000
GLOB_LENGTH = 200
SEARCH_LENGTH = 2_000
# With a message and a note on masking, it fits in MODEL_OUTPUT_LENGTH.
FILE_REPLY_LENGTH = 18_000

APPROVAL_LIFETIME = timedelta(seconds=60)
# How long an agent with no open socket still counts as waiting.
AGENT_GRACE = timedelta(seconds=10)
SESSION_APPROVAL_LIFETIME = timedelta(hours=24)
ABANDONED_SESSION = timedelta(days=7)

# Of one user or token: the packs that are waiting or being made, and those with the finished ones.
OPEN_PACKS = 3
KEPT_PACKS = 20
# Up to this many requests in its teams and period, whatever the other filters, a pack is short.
SHORT_PACK_REQUESTS = 100
# How long a pack, or the result of a verification, is kept after it ends.
TASK_LIFETIME = timedelta(days=7)
TASK_ATTEMPTS = 3
# Of one user. Erased files and backups wait for a verification.
VERIFICATIONS_AN_HOUR = 6
KEPT_KEYS = 100
KEPT_FILE_BYTES = 64 * 1024
