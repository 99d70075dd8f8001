"""Runs work that grows with an agent's code in child processes, so that it holds up nobody else.

The children have no Django, no database and none of the console's environment.
"""

from approvals.apart.calls import Callback, call, prepare
from approvals.apart.errors import Busy, Failed

__all__ = ["Busy", "Callback", "Failed", "call", "prepare"]
