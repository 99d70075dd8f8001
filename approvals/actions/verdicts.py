"""Stores what the policy made of a revision. Actions call this inside their transaction."""

from dataclasses import asdict

from approvals.db.writes import insert
from approvals.digests import Binding, KernelState, digest_of
from approvals.models import PolicyVersion, Revision, SelfTest, Session, Verdict
from approvals.policy.findings import Missing
from approvals.policy.rules import Judgement
from approvals.queries import kernels
from approvals.queries.masks import Mask
from approvals.text import head_and_tail, storable
from sandbox.blocks import is_file_operation
from sandbox.network.asks import hosts_asked

FINDINGS_IN_A_DENIAL = 10
DENIAL_LENGTH = 4_000
LACKS_KEPT = 20
LACK_LENGTH = 100


def binding_of(session: Session, revision: Revision, self_test: SelfTest) -> Binding:
    return Binding(
        session.id,
        revision.blocks,
        self_test.image_id,
        self_test.profile.profile,
        session.timeout,
        session.workspace.manifest,
        # Hashed anew, so that a row that was altered voids the approval.
        digest_of(session.workspace.stored),
        network=hosts_asked(revision.blocks),
        kernel=kernel_for(session, revision, self_test),
        datasets=session.pinned,
    )


def kernel_for(session: Session, revision: Revision, self_test: SelfTest) -> KernelState | None:
    """A file operation is no cell, and leaves a kernel as it is."""
    if is_file_operation(revision.blocks):
        return None
    return kernels.state_of(session, self_test.profile.profile)


def store(
    session: Session,
    revision: Revision,
    self_test: SelfTest,
    policy: PolicyVersion,
    judgement: Judgement,
) -> Verdict:
    binding = binding_of(session, revision, self_test)
    verdict = Verdict(
        revision=revision,
        digest=binding.digest,
        kernel=binding.kernel and asdict(binding.kernel),
        workspace=session.workspace,
        self_test=self_test,
        policy=policy,
        network=list(binding.network),
        answer=judgement.verdict.value,
        stored_findings=[
            finding.to_json() | {"message": storable(finding.message)}
            for finding in judgement.findings
        ],
        importable=None if judgement.importable is None else sorted(judgement.importable),
        modules=sorted(judgement.modules),
        lacks=_wanted(judgement, session) or None,
    )
    insert(verdict)
    return verdict


def _wanted(judgement: Judgement, session: Session) -> list[list[str]]:
    """For the admin's list of what to add. A confidential file may be what names them."""
    wanted = [] if session.is_confidential else judgement.lacks
    kinds = (Missing.MODULE, Missing.PACKAGE, Missing.COMMAND)
    kept = [lack for lack in wanted if lack.kind in kinds][:LACKS_KEPT]
    mask = Mask(session)
    return [[kind, mask.data(name)[:LACK_LENGTH]] for kind, name in kept]


def denial(judgement: Judgement, told: Session | None = None) -> str:
    """For the model of the session that is `told`, or else for a reviewer."""
    is_confidential = bool(told and told.is_confidential)
    if judgement.syntax_error:
        lines = ["It has a syntax error.", judgement.syntax_error]
    elif judgement.dead_end:
        lines = ["It cannot work as it is, so nobody was asked."]
        lines += [judgement.dead_end] * (not (is_confidential and judgement.modules))
    else:
        findings = judgement.findings[:FINDINGS_IN_A_DENIAL]
        lines = ["The team's policy does not allow it."]
        # A finding can quote a file that the code would run, so even its kind tells of that file.
        lines += [f"Line {each.line}: {each.message}" for each in findings if not is_confidential]
    text = "\n".join(lines)
    # What it quotes of a file that the code would run is data.
    text = Mask(told).data(text) if told and judgement.modules else text
    return storable(head_and_tail(text, DENIAL_LENGTH))
