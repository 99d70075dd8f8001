"""Connects an agent to a Mayrun console, where its code is reviewed, run and recorded."""

from mayrun._errors import MayrunError
from mayrun._listing import OpenRequest, OpenSession
from mayrun._results import File, Result
from mayrun._session import Console, Session

__all__ = ["Console", "File", "MayrunError", "OpenRequest", "OpenSession", "Result", "Session"]
