from approvals.models.events import Content, Event
from approvals.models.executions import Execution, Rehearsal, Run, Runner
from approvals.models.outbox import Delivery, Destination
from approvals.models.people import Membership, Role, Team, Token, User
from approvals.models.requests import Decision, Request, Revision, SpotCheck, Verdict
from approvals.models.rules import (
    PolicyVersion,
    ProfileGrant,
    ProfileStatus,
    ProfileVersion,
    SavedReason,
    SelfTest,
)
from approvals.models.sessions import FileReference, Session, Snapshot
from approvals.models.status import Status

__all__ = [
    "Content",
    "Decision",
    "Delivery",
    "Destination",
    "Event",
    "Execution",
    "FileReference",
    "Membership",
    "PolicyVersion",
    "ProfileGrant",
    "ProfileStatus",
    "ProfileVersion",
    "Rehearsal",
    "Request",
    "Revision",
    "Role",
    "Run",
    "Runner",
    "SavedReason",
    "SelfTest",
    "Session",
    "Snapshot",
    "SpotCheck",
    "Status",
    "Team",
    "Token",
    "User",
    "Verdict",
]
