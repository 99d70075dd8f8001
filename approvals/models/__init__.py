from approvals.models.events import Content, Event
from approvals.models.evidence import Checkpoint, Verification
from approvals.models.executions import Execution, Runner
from approvals.models.people import Membership, Role, Team, Token, User
from approvals.models.requests import Decision, Request, Revision, Verdict
from approvals.models.retention import Erasure, ReleasedFile, Retention
from approvals.models.rules import (
    PolicyVersion,
    ProfileGrant,
    ProfileStatus,
    ProfileVersion,
    SelfTest,
)
from approvals.models.search import SearchEntry, SearchProgress, SearchText
from approvals.models.sessions import FileReference, Session, Snapshot
from approvals.models.status import Status

__all__ = [
    "Checkpoint",
    "Content",
    "Decision",
    "Erasure",
    "Event",
    "Execution",
    "FileReference",
    "Membership",
    "PolicyVersion",
    "ProfileGrant",
    "ProfileStatus",
    "ProfileVersion",
    "ReleasedFile",
    "Request",
    "Retention",
    "Revision",
    "Role",
    "Runner",
    "SearchEntry",
    "SearchProgress",
    "SearchText",
    "SelfTest",
    "Session",
    "Snapshot",
    "Status",
    "Team",
    "Token",
    "User",
    "Verdict",
    "Verification",
]
