from approvals.models.answers import Answer
from approvals.models.datasets import Dataset, DatasetVersion
from approvals.models.discussion import Comment, Question, Viewer
from approvals.models.event_kinds import EventKind
from approvals.models.events import Checkpoint, Content, Event, Verification
from approvals.models.executions import Execution, MadeFile, Rehearsal, Run
from approvals.models.outbox import Delivery, Destination
from approvals.models.people import Authenticator, FailureTally, Membership, Role, Team, User
from approvals.models.previews import FilePreview
from approvals.models.processes import ProfileStatus, Runner, WebProcess
from approvals.models.releases import HeldResult, ReleaseDecision
from approvals.models.requests import Decision, JoinedKey, Request, Revision, SpotCheck, Verdict
from approvals.models.retention import Erasure, ReleasedFile, Retention, WithheldFile
from approvals.models.rules import (
    AllowedProfile,
    ImageInventory,
    PolicyVersion,
    ProfileVersion,
    SavedReason,
    SelfTest,
)
from approvals.models.search import SearchEntry, SearchProgress, SearchText
from approvals.models.sessions import FileReference, Session, WorkspaceUpdate
from approvals.models.snapshots import Snapshot, TreeNode
from approvals.models.standing import StandingApproval
from approvals.models.status import Status
from approvals.models.tasks import Task
from approvals.models.tokens import Token
