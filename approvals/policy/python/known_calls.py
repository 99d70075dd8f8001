"""Functions whose result or effect analysis works out, by name."""

from approvals.policy.python import collection_calls, destructive_calls, library_calls, path_calls

# These judge their arguments, so they are flagged when handed to code that is not followed.
SENSITIVE = path_calls.JUDGING | library_calls.JUDGING | destructive_calls.JUDGING
HANDLERS = collection_calls.HANDLERS | path_calls.HANDLERS | library_calls.HANDLERS | SENSITIVE
