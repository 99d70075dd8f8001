from approvals.models.events import Content, Event
from approvals.models.executions import Execution, Runner
from approvals.models.people import Membership, Role, Team, Token, User
from approvals.models.requests import Decision, Request, Revision, Verdict
from approvals.models.rules import (
    PolicyVersion,
    ProfileGrant,
    ProfileStatus,
    ProfileVersion,
    SelfTest,
)
from approvals.models.sessions import FileReference, Session, Snapshot
from approvals.models.status import Status

__all__ = [
    "Content",
    "Decision",
    "Event",
    "Execution",
    "FileReference",
    "Membership",
    "PolicyVersion",
    "ProfileGrant",
    "ProfileStatus",
    "ProfileVersion",
    "Request",
    "Revision",
    "Role",
    "Runner",
    "SelfTest",
    "Session",
    "Snapshot",
    "Status",
    "Team",
    "Token",
    "User",
    "Verdict",
]
