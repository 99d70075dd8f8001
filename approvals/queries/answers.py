"""What the agent's model is told about a request. It is never given an account's name."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from django.utils.text import get_text_list

from approvals import limits
from approvals.attributions import Attribution, nameless
from approvals.db.prepared import Prepared, a_uuid
from approvals.diffs import diff
from approvals.files.store import TeamFiles
from approvals.models import (
    Answer,
    Decision,
    Execution,
    Request,
    Revision,
    Session,
    Snapshot,
    Status,
)
from approvals.models.status import NOT_STARTED
from approvals.policy.rules import Treatment
from approvals.policy.sensitive.kinds import noun_for
from approvals.queries.drafts import Draft, draft_of
from approvals.queries.masks import Mask
from approvals.text import head_and_tail
from sandbox.blocks import Block
from sandbox.jobs import Ending, Outcome
from sandbox.network.asks import hosts_asked
from sandbox.notices import CHANGES_DROPPED, NO_NETWORK
from sandbox.profiles import Profile

EDITED_CODE_LENGTH = 5_000
MESSAGE_LENGTH = 10_000
# Left free for the sentences that a client or its framework adds.
CLIENT_WORDS = 1_000
# Left free for the note on masking.
NOTE_LENGTH = 500
INSTRUCTIONS_LENGTH = 4_000
OBJECTIONS_NAMED = 10
NOT_KEPT = "The code ran, but none of its changes to files were kept."
_NOT_GIVEN = "The code ran, but you get nothing of its result: no output, and no change to files."
_BEHIND = "An earlier request of this session is approved. Collect it or withdraw it first."
_OF_AN_OPERATION = ("No file was changed.", "You get no result, and no file was changed.")
_STRUCK = "A reviewer struck some of its changes to files. Those were not kept."
_KERNEL_GONE = "The kernel's state is gone too: variables, imports and functions are lost."
_ASKED = (
    "A reviewer, who is a person, has a question about the code, so it has not run yet. This is "
    "not a rejection, and nothing failed. Their question: {}\n"
    "Answer it in words, and send the code again with your answer, changed or not."
)
_CONFIDENTIAL = (
    "This session's data is confidential. A person reads each result before you do, and may "
    "strike lines or files from it. Print only what the task needs, such as totals, and no rows."
)
_MASKED = (
    "[Mayrun masked {} in this result, with placeholders in square brackets. The same value always "
    "has the same placeholder, so you can count and compare them. The files still hold the real "
    "values: have your code read them there, and never put a placeholder in code.]"
)
CUT_AGAIN = "\n[… the middle is cut …]\n"

_DECISIONS = Prepared(lambda: Decision.objects.filter(request_id=a_uuid()))
HOSTS_NAMED = 5
HOST_LENGTH = 100


def message_for(request: Request) -> str:
    """What people and the console have to say. The code's own output is not in it."""
    return head_and_tail(mask_for(request).words(_message(request)), MESSAGE_LENGTH)


def mask_for(request: Request) -> Mask:
    """The policy that judged the code also judges all that its agent is told."""
    return Mask(request.session, request.verdict.policy.policy if request.verdict else None)


def confidential_outline(session: Session) -> str:
    if not session.is_confidential:
        return ""
    outlines = [f"- {name!r}: {outline}" for name, outline in sorted(session.outlines.items())]
    lead = ["Write your code from these outlines of the confidential files:"] * bool(outlines)
    return "\n".join([_CONFIDENTIAL, *lead, *outlines])


def draft_for(request: Request, outcome: Outcome, paths: Sequence[str]) -> Draft:
    if outcome.manifest is None and outcome.ending is Ending.FINISHED:
        # The message will say so.
        outcome = replace(
            outcome, notices=tuple(n for n in outcome.notices if n != CHANGES_DROPPED)
        )
    room = _room_after(f"{NOT_KEPT}\n{message_for(request)}")
    if request.session.is_confidential:
        # So that what a reviewer reads is not cut again for the outline, or for their note.
        room -= min(len(confidential_outline(request.session)), INSTRUCTIONS_LENGTH) + NOTE_LENGTH
    return draft_of(request, mask_for(request), outcome, paths, room)


def stored_draft(execution: Execution, mask: Mask) -> Draft:
    """Made anew from what the run left."""
    sha256 = execution.output_sha256
    output = TeamFiles(mask.session.team_id).read(sha256) if sha256 else b""
    outcome = Outcome(Ending.UNKNOWN, execution.exit_code, output, None, tuple(execution.notices))
    paths = [change.entry.path for change in execution.changes]
    return draft_of(execution.request, mask, outcome, paths, _room_after(""))


def held_draft(request: Request) -> Draft:
    stored = request.held_result.draft
    return Draft.from_json(stored) if stored else stored_draft(request.execution, mask_for(request))


def answer_of(request: Request) -> Answer | None:
    """A run that ended before answers were recorded gets one that is made anew."""
    if request.is_open:
        return None
    answer: Answer | None = getattr(request, "answer", None)
    execution = getattr(request, "execution", None)
    if answer or not (execution and execution.ended_at):
        return answer
    if (held := getattr(request, "held_result", None)) and held.holds_output:
        return None
    return answer_to(request, stored_draft(execution, mask_for(request)), execution.kept_workspace)


def answer_to(
    request: Request, draft: Draft | None, kept: Snapshot | None, struck: Collection[int] = ()
) -> Answer:
    """For a request that is final. It is not saved."""
    execution, session = request.execution, request.session
    earlier = partial(Answer.objects.filter, request__session_id=session.id)
    message = message_for(request)
    if session.is_confidential and not earlier(message__contains=_CONFIDENTIAL).exists():
        opening = head_and_tail(confidential_outline(session), INSTRUCTIONS_LENGTH)
        message = f"{opening}\n" + f"\n{message}" * bool(message)
    exit_code = execution.exit_code if execution.is_kept else None
    answer = Answer(request=request, message=message, exit_code=exit_code, workspace=kept)
    if draft is None:
        return answer
    paths = {each.entry.path for each in execution.changes_in(kept)} if draft.marks else set()
    draft = draft.without(struck, paths=paths)
    answer.names, answer.struck_lines = dict(draft.names), len(struck)
    answer.masked = draft.counts(Treatment.MASK)
    answer.passed = draft.counts(Treatment.PASS, Treatment.HOLD)
    answer.contacts = draft.contacts_in_clear
    answer.output = head_and_tail(draft.text, _room_after(message), CUT_AGAIN)
    explained = earlier().values_list("masked", flat=True).distinct() if answer.masked else ()
    if new := sorted(answer.masked.keys() - {kind for kinds in explained for kind in kinds}):
        note = _MASKED.format(
            get_text_list([noun_for(k) for k in new], "and")[: NOTE_LENGTH - len(_MASKED)]
        )
        answer.output = "\n".join(filter(None, [answer.output.removesuffix("\n"), note]))
    return answer


def _room_after(message: str) -> int:
    return limits.MODEL_OUTPUT_LENGTH - CLIENT_WORDS - NOTE_LENGTH - len(message)


def _message(request: Request) -> str:
    if request.closed_at:
        lead = "Nothing was done" if request.is_file_operation else "The code did not run"
        return f"{lead}. {nameless(request.close_reason)}"
    if request.status == Status.HELD and request.team.paused_by:
        return nameless(Attribution.TEAM_PAUSED.to(request.team.paused_by))
    if request.status == Status.HELD and request.is_durable and _is_behind_an_approval(request):
        return _BEHIND
    if request.status == Status.ASKED:
        return _ASKED.format(request.question.text)
    is_unseen = request.verdict is None or request.verdict.allows
    decisions = [] if is_unseen else _DECISIONS.all(request.id)
    if request.status == Status.REJECTED:
        rejection = decisions[-1]
        said = f"Their reason: {rejection.reason}" if rejection.reason else "They gave no reason."
        return f"A reviewer, who is a person, rejected the code, so it did not run. {said}"
    current = (decision for decision in decisions if decision.verdict_id == request.verdict_id)
    parts = [f"Note from a reviewer, who approved: {d.reason}" for d in current if d.reason]
    if request.verdict and request.verdict.revision.editor:
        parts.insert(0, _edit(request, request.verdict.revision))
    execution = None if request.status in NOT_STARTED else getattr(request, "execution", None)
    if execution and execution.ending:
        parts = [*_about_the_result(request), *parts]
    return "\n".join(parts)


def _is_behind_an_approval(request: Request) -> bool:
    approved = Request.objects.filter(session_id=request.session_id, status=Status.APPROVED)
    return any(not each.agent_waits for each in approved)


def _about_the_result(request: Request) -> list[str]:
    not_kept, not_given = _OF_AN_OPERATION if request.is_file_operation else (NOT_KEPT, _NOT_GIVEN)
    if (held := getattr(request, "held_result", None)) is None:
        return [not_kept]
    if request.status == Status.AWAITING_RELEASE:
        waits = "result waits" if held.holds_output else "changes to files wait"
        return ["The code ran. " * (not request.is_file_operation) + f"Its {waits} for a person."]
    votes = list(request.release_decisions.all())
    what, it = ("result", "it") if held.holds_output else ("changes", "them")
    if not held.closed_at and all(vote.approved for vote in votes):
        notes = [
            f"Note from a reviewer, who released its {what}: {v.reason}" for v in votes if v.reason
        ]
        is_struck = any(vote.struck_files for vote in votes)
        return [not_kept] * (request.status == Status.DISCARDED) + [_STRUCK] * is_struck + notes
    if held.closed_at:
        why = nameless(held.close_reason)
    else:
        said = f"Their reason: {votes[-1].reason}" if votes[-1].reason else "They gave no reason."
        why = f"A reviewer, who is a person, discarded {it}. {said}"
    if request.session.is_confidential:
        # An objection names a file, and the code chose that name.
        return [f"{not_given} {why}", *[_KERNEL_GONE] * bool(request.execution.verdict.kernel)]
    objections = [each for each in held.objections if not (held.holds_output and each.path)]
    named = [f"- {each.message}" for each in objections[:OBJECTIONS_NAMED]]
    if (more := len(objections) - OBJECTIONS_NAMED) > 0:
        named.append(f"- and {more:,} more")
    lead = not_given if held.holds_output else not_kept
    return [
        f"{lead} {why}",
        f"{'It was' if held.holds_output else 'They were'} held because the run did this:",
        *named,
    ]


def _edit(request: Request, revision: Revision) -> str:
    editors = set(request.revisions.exclude(editor=None).values_list("editor", flat=True))
    who = "Reviewers" if len(editors) > 1 else "A reviewer"
    mask = mask_for(request)
    code = mask.words("\n".join(block.code.removesuffix("\n") for block in revision.blocks))
    if len(code) > EDITED_CODE_LENGTH:
        changes = diff(request.revisions.get(number=1).blocks, revision.blocks)
        if changes is not None:
            code = mask.words("\n".join(line.mark + line.text for line in changes))
            shown = head_and_tail(code, EDITED_CODE_LENGTH)
            return (
                f"{who} edited your code, and it ran with these changes:\n{shown}\nEnd of changes."
            )
    shown = head_and_tail(code, EDITED_CODE_LENGTH)
    return f"{who} edited your code. This ran in its place:\n{shown}\nEnd of the edited code."


def obstacle_to_grant(blocks: Sequence[Block], profile: Profile) -> str:
    offered = profile.network.hosts if profile.network else ()
    if not (lacking := [host for host in hosts_asked(blocks) if host not in offered]):
        return ""
    named = ", ".join(repr(host[:HOST_LENGTH]) for host in lacking[:HOSTS_NAMED])
    named += f" and {len(lacking) - HOSTS_NAMED:,} more" * (len(lacking) > HOSTS_NAMED)
    cause = f"It asks for network access to {named}, which the profile {profile.name} cannot grant."
    if not offered:
        return f"{cause} Remove the `# network:` comment, and work without the network."
    return f"{cause} Remove the `# network:` comment, or change it. {how_to_ask(offered)}"


def with_advice(notices: Sequence[str], profile: Profile) -> list[str]:
    """Code that failed for want of a network is told how to ask for one."""
    if profile.network and NO_NETWORK in notices:
        return [*notices, how_to_ask(profile.network.hosts)]
    return list(notices)


def how_to_ask(offered: Sequence[str]) -> str:
    return (
        f"A person can grant these for one run: {', '.join(offered)}. "
        f"To ask, begin the code with a comment such as `# network: {offered[0]}`."
    )
