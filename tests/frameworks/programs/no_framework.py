"""Runs its argument under a fixed key, with no event loop, and prints the whole result."""

import sys

from mayrun import Console

with Console.from_env().session("Month end", key="night") as session:
    result = session.run_sync(sys.argv[1], key="step 1", explanation="Counts its runs.")
print(result)
