import uuid
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.db import models
from django.utils import timezone

from approvals import limits
from approvals.code import blocks_from_json
from approvals.db.prepared import Prepared, a_uuid
from approvals.db.writes import update
from approvals.digests import KernelState
from approvals.models.events import Event
from approvals.models.people import Team, User
from approvals.models.rules import PolicyVersion, SelfTest
from approvals.models.sessions import Session
from approvals.models.snapshots import Snapshot
from approvals.models.status import LIVE, MOVES, OPEN, WAITING, Status
from approvals.models.tokens import Token
from approvals.policy.findings import Category, Finding
from sandbox.blocks import Block

UNCOLLECTED = models.Q(is_durable=True, collected_at=None)
# As one of its token's `open_requests`.
_COUNTED = (Status.HELD, *WAITING)


class Request(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    team = models.ForeignKey(Team, models.PROTECT, related_name="requests")
    session = models.ForeignKey(Session, models.PROTECT, related_name="requests")
    # The agent's own name for it, if it gave one and that is not erased.
    key = models.CharField(max_length=limits.KEY_LENGTH, null=True)  # noqa: DJ001
    status = models.CharField(max_length=16, choices=Status, default=Status.HELD)
    # The agent's own words, never to be trusted.
    requester = models.TextField(blank=True)
    task = models.TextField(blank=True)
    explanation = models.TextField(blank=True)
    # The verdict on its latest revision; none until its turn comes.
    verdict = models.OneToOneField("approvals.Verdict", models.PROTECT, null=True, related_name="+")
    submitted_at = models.DateTimeField(default=timezone.now)
    # When it expires if it waits for a person, lapses if approved, or is refused if judging fails.
    deadline = models.DateTimeField(null=True)
    # Cleared once it has escalated.
    escalates_at = models.DateTimeField(null=True)
    escalated_at = models.DateTimeField(null=True)
    # Set when it ends unrun with no reviewer's decision.
    closed_at = models.DateTimeField(null=True)
    close_reason = models.TextField(blank=True)
    # The socket on which the agent waits, and when it last called or let go.
    waiter = models.TextField(blank=True)
    agent_seen_at = models.DateTimeField(default=timezone.now)
    # It holds no code. The console carries it out itself.
    is_file_operation = models.BooleanField(default=False, db_default=False)
    # Its agent may go away, and come back for the approval or the result.
    is_durable = models.BooleanField(default=False, db_default=False)
    # Only for a durable one: when its agent took the result, and the last status posted to it.
    collected_at = models.DateTimeField(null=True)
    announced = models.CharField(max_length=16, blank=True, db_default="", default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session", "key"], name="request_keys"),
            models.UniqueConstraint(
                fields=["session"], condition=models.Q(status__in=LIVE), name="one_live_request"
            ),
        ]
        indexes = [
            models.Index(fields=["status", "deadline"]),
            models.Index(fields=["status", "escalates_at"]),
            models.Index(fields=["team", "status", "submitted_at"]),
            models.Index(fields=["team", "submitted_at"]),
            # So that a run does not go through all that its session has asked before.
            models.Index(fields=["session", "status"], name="statuses_of_a_session"),
            models.Index(fields=["session", "submitted_at"], name="requests_of_a_session"),
            models.Index(fields=["session", "collected_at", "submitted_at"], name="uncollected"),
            models.Index(
                fields=["status"],
                condition=UNCOLLECTED & ~models.Q(announced=models.F("status")),
                name="to_announce",
            ),
        ]

    @classmethod
    def whole(cls, request_id: uuid.UUID) -> "Request | None":
        """With the rows that its actions need, in one query."""
        request = _WHOLE.first(request_id)
        execution = getattr(request, "execution", None)
        if request and execution and execution.verdict_id == request.verdict_id:
            execution.verdict = request.verdict
        return request

    def read_again(self) -> None:
        """Unlike `refresh_from_db`, it brings the rows that `whole` does."""
        self.__dict__ = vars(Request.whole(self.id))

    @staticmethod
    def is_still_open(request_id: uuid.UUID) -> bool:
        return _STATUS.first(request_id) in OPEN

    @staticmethod
    def count_held(session_id: uuid.UUID) -> int:
        return len(_HELD.all(session_id))

    @staticmethod
    def has_a_waiting_agent(lately: object) -> models.Q:
        return ~models.Q(waiter="") | models.Q(agent_seen_at__gt=lately)

    def move(self, *origins: Status, to: Status, **changes: Any) -> bool:
        """One conditional UPDATE: of two that race, one moves it."""
        if barred := [origin for origin in origins if to not in MOVES.get(origin, ())]:
            raise ValueError(f"A request cannot move from {barred[0]} to {to}.")
        changes["status"] = to
        columns = {name: getattr(value, "pk", value) for name, value in changes.items()}
        # The likeliest first. It can be in only one of them.
        for origin in sorted(origins, key=lambda each: each != self.status):
            if update(Request, {"id": self.id, "status": origin}, **columns):
                break
        else:
            return False
        if origin in _COUNTED and to not in _COUNTED:
            Token.count_open(self.session.token_id, -1)
        for field, value in changes.items():
            setattr(self, field, value)
        return True

    @property
    def revision(self) -> "Revision":
        return self.verdict.revision if self.verdict else self.first_revision

    @cached_property
    def first_revision(self) -> "Revision":
        """The only one, until it has a verdict."""
        return _REVISIONS.all(self.id)[0]

    @property
    def first_verdict(self) -> "Verdict | None":
        """On the agent's own code, whatever a reviewer made of that."""
        if self.verdict and self.verdict.revision.editor_id:
            return Verdict.objects.get(revision__request=self, revision__number=1)
        return self.verdict

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def needs_a_person(self) -> bool:
        return self.status in WAITING

    @property
    def is_escalated(self) -> bool:
        """At the gate where it now waits."""
        return self.needs_a_person and self.escalates_at is None

    @property
    def awaits_collection(self) -> bool:
        return self.is_durable and self.collected_at is None

    @property
    def is_ready(self) -> bool:
        """Whether the next step is its agent's: to run it, or to take its result."""
        return self.status == Status.APPROVED or not self.is_open

    def approval_lifetime(self, verdict: "Verdict") -> timedelta:
        if not self.is_durable:
            return limits.APPROVAL_LIFETIME
        return timedelta(seconds=verdict.policy.policy.expiry_for(is_durable=True))

    @property
    def agent_waits(self) -> bool:
        return bool(self.waiter) or self.agent_seen_at > timezone.now() - limits.AGENT_GRACE


_STATUS = Prepared(lambda: Request.objects.filter(id=a_uuid()).values_list("status", flat=True))
_HELD = Prepared(
    lambda: Request.objects.filter(session_id=a_uuid(), status=Status.HELD).values_list("status")
)
_WHOLE = Prepared(
    lambda: Request.objects.filter(id=a_uuid()).select_related(
        "team", "session__token", "verdict__revision", "verdict__policy", "execution", "answer"
    )
)


class JoinedKey(models.Model):
    """The key of a call that joined a request by its code. A repeat finds that request again."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="joined_keys")
    key = models.CharField(max_length=limits.KEY_LENGTH, db_index=True)


class Revision(models.Model):
    """One version of a request's code. It never changes."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField(default=1)
    stored = models.JSONField()
    sha256 = models.CharField(max_length=64, db_index=True)
    # None for the agent's own.
    editor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["request", "number"], name="revisions")]

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return blocks_from_json(self.stored)


_REVISIONS = Prepared(lambda: Revision.objects.filter(request_id=a_uuid())[:1])


class Verdict(models.Model):
    """What the policy made of a revision, and the conditions under which it would run."""

    revision = models.OneToOneField(Revision, models.PROTECT, related_name="verdict")
    digest = models.CharField(max_length=64)
    workspace = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")
    self_test = models.ForeignKey(SelfTest, models.PROTECT, related_name="+")
    policy = models.ForeignKey(PolicyVersion, models.PROTECT, related_name="+")
    # The hosts that approving it grants.
    network = models.JSONField(default=list)
    answer = models.CharField(max_length=16)
    stored_findings = models.JSONField()
    importable = models.JSONField(null=True)
    modules = models.JSONField(default=list)
    # Each module, package or command that the code wants and the image lacks, with its kind.
    lacks = models.JSONField(null=True)
    # A KernelState. It holds no content, so erasure leaves it.
    kernel = models.JSONField(null=True)
    # What approved it in a reviewer's place, and its salt, which outlives that one's erasure here.
    standing = models.ForeignKey(
        "approvals.StandingApproval", models.PROTECT, null=True, related_name="verdicts"
    )
    standing_salt = models.CharField(max_length=64, blank=True, db_default="", default="")
    judged_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(
                fields=["judged_at"], condition=models.Q(lacks__isnull=False), name="with_lacks"
            )
        ]

    @cached_property
    def findings(self) -> list[Finding]:
        return list(map(Finding.from_json, self.stored_findings))

    @property
    def kernel_state(self) -> KernelState | None:
        return KernelState(**self.kernel) if self.kernel else None

    @property
    def categories(self) -> list[Category]:
        return list(dict.fromkeys(finding.category for finding in self.findings))

    @property
    def allows(self) -> bool:
        """An edit or a grant always needs people, whatever the policy makes of it."""
        return self.answer == "allow" and self.revision.editor_id is None and not self.network

    @property
    def approvals_missing(self) -> int:
        given = self.decisions.filter(approved=True).count()
        return max(0, self.policy.policy.approvals_needed - given)


class Vote(models.Model):
    """A person's yes or no, at either gate."""

    digest = models.CharField(max_length=64)
    approved = models.BooleanField()
    reason = models.TextField(blank=True)
    decided_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


class Decision(Vote):
    request = models.ForeignKey(Request, models.PROTECT, related_name="decisions")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="decisions")
    verdict = models.ForeignKey(Verdict, models.PROTECT, related_name="decisions")
    # If one click decided several: its event, and the likeness of the request that was read.
    group = models.ForeignKey(Event, models.PROTECT, null=True, related_name="+")
    likeness = models.CharField(max_length=64, blank=True, db_default="", default="")

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["verdict", "reviewer", "approved"], name="one_say_each")
        ]


class SpotCheck(models.Model):
    """A run that the policy approved, drawn for a person to look at afterwards."""

    request = models.OneToOneField(Request, models.PROTECT, related_name="spot_check")
    drawn_at = models.DateTimeField(default=timezone.now)
    reviewer = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    is_fine = models.BooleanField(null=True, db_index=True)
    reason = models.TextField(blank=True)
    answered_at = models.DateTimeField(null=True)
