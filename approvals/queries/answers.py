"""What the agent's model is told about a request. It is never given an account's name."""

from collections.abc import Sequence

from approvals import limits
from approvals.attributions import Attribution, nameless
from approvals.db.prepared import Prepared, a_uuid
from approvals.diffs import diff
from approvals.models import Decision, Execution, Request, Revision, Status
from approvals.text import head_and_tail
from sandbox.blocks import Block
from sandbox.network.asks import hosts_asked
from sandbox.notices import CHANGES_DROPPED, NO_NETWORK
from sandbox.profiles import Profile

NOTICES_LENGTH = 4_000
EDITED_CODE_LENGTH = 5_000
MESSAGE_LENGTH = 10_000
# Left free for the sentences that a client or its framework adds.
CLIENT_WORDS = 1_000
OBJECTIONS_NAMED = 10
NOT_KEPT = "The code ran, but none of its changes to files were kept."

_DECISIONS = Prepared(lambda: Decision.objects.filter(request_id=a_uuid()))
HOSTS_NAMED = 5
HOST_LENGTH = 100


def message_for(request: Request) -> str:
    """What people and the console have to say. The code's own output is not in it."""
    if request.closed_at:
        return f"The code did not run. {nameless(request.close_reason)}"
    if request.status == Status.HELD and request.team.paused_by:
        return nameless(Attribution.TEAM_PAUSED.to(request.team.paused_by))
    decisions = _DECISIONS.all(request.id)
    if request.status == Status.REJECTED:
        rejection = decisions[-1]
        said = f"Their reason: {rejection.reason}" if rejection.reason else "They gave no reason."
        return f"A reviewer, who is a person, rejected the code, so it did not run. {said}"
    current = (decision for decision in decisions if decision.verdict_id == request.verdict_id)
    parts = [f"Note from a reviewer, who approved: {d.reason}" for d in current if d.reason]
    if request.verdict and request.verdict.revision.editor:
        parts.insert(0, _edit(request, request.verdict.revision))
    if (execution := getattr(request, "execution", None)) and execution.ending:
        parts = [*_about_the_result(request), *parts]
    return head_and_tail("\n".join(parts), MESSAGE_LENGTH)


def _about_the_result(request: Request) -> list[str]:
    if request.status == Status.AWAITING_RELEASE:
        return ["The code ran. Its changes to files wait for a person."]
    votes = list(request.release_decisions.all())
    if request.status != Status.DISCARDED:
        noted = (vote for vote in votes if vote.reason)
        return [f"Note from a reviewer, who released its changes: {v.reason}" for v in noted]
    if (held := getattr(request, "held_result", None)) is None:
        return [NOT_KEPT]
    if held.closed_at:
        why = nameless(held.close_reason)
    else:
        said = f"Their reason: {votes[-1].reason}" if votes[-1].reason else "They gave no reason."
        why = f"A reviewer, who is a person, discarded them. {said}"
    named = [f"- {each.message}" for each in held.objections[:OBJECTIONS_NAMED]]
    if (more := len(held.objections) - OBJECTIONS_NAMED) > 0:
        named.append(f"- and {more:,} more")
    return [f"{NOT_KEPT} {why}", "They were held because the run did this:", *named]


def _edit(request: Request, revision: Revision) -> str:
    editors = set(request.revisions.exclude(editor=None).values_list("editor", flat=True))
    who = "Reviewers" if len(editors) > 1 else "A reviewer"
    code = "\n".join(block.code.removesuffix("\n") for block in revision.blocks)
    if len(code) > EDITED_CODE_LENGTH:
        changes = diff(request.revisions.get(number=1).blocks, revision.blocks)
        if changes is not None:
            code = "\n".join(line.mark + line.text for line in changes)
            shown = head_and_tail(code, EDITED_CODE_LENGTH)
            return (
                f"{who} edited your code, and it ran with these changes:\n{shown}\nEnd of changes."
            )
    shown = head_and_tail(code, EDITED_CODE_LENGTH)
    return f"{who} edited your code. This ran in its place:\n{shown}\nEnd of the edited code."


def output_for(execution: Execution, after: str) -> str:
    """The head and tail of what was printed, then how the run ended."""
    room = limits.MODEL_OUTPUT_LENGTH - CLIENT_WORDS - len(after)
    is_said = after.startswith(NOT_KEPT)
    unsaid = [each for each in execution.notices if not (is_said and each == CHANGES_DROPPED)]
    notices = head_and_tail(nameless("\n".join(unsaid)), NOTICES_LENGTH)
    if not notices:
        return execution.excerpt(room)
    printed = execution.excerpt(room - len(notices) - 1)
    return "\n".join(filter(None, [printed.removesuffix("\n"), notices]))


def obstacle_to_grant(blocks: Sequence[Block], profile: Profile) -> str:
    offered = profile.network.hosts if profile.network else ()
    if not (lacking := [host for host in hosts_asked(blocks) if host not in offered]):
        return ""
    named = ", ".join(repr(host[:HOST_LENGTH]) for host in lacking[:HOSTS_NAMED])
    named += f" and {len(lacking) - HOSTS_NAMED:,} more" * (len(lacking) > HOSTS_NAMED)
    cause = f"It asks for network access to {named}, which the profile {profile.name} cannot grant."
    if not offered:
        return f"{cause} Remove the `# network:` comment, and work without the network."
    return f"{cause} Remove the `# network:` comment, or change it. {_how_to_ask(offered)}"


def with_advice(notices: Sequence[str], profile: Profile) -> list[str]:
    """Code that failed for want of a network is told how to ask for one."""
    if profile.network and NO_NETWORK in notices:
        return [*notices, _how_to_ask(profile.network.hosts)]
    return list(notices)


def _how_to_ask(offered: Sequence[str]) -> str:
    return (
        f"A person can grant these for one run: {', '.join(offered)}. "
        f"To ask, begin the code with a comment such as `# network: {offered[0]}`."
    )
