from approvals.actions import standing
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import record
from approvals.errors import Conflict, Invalid
from approvals.models import PolicyVersion, Team, User
from approvals.policy.rules import Policy
from approvals.queries import replay, routes
from approvals.queries.access import Administrator, Permission, ensure


@writing()
def adopt(team: Team, text: str, by: Administrator, replacing: int | None = None) -> PolicyVersion:
    """`replacing` is the number of the version that its author took to be in force."""
    ensure(by, Permission.ADMINISTER, team.id)
    if replacing is not None and replacing != PolicyVersion.in_force(team.id).number:
        raise Conflict("Another version has just been adopted. Replay the draft again.")
    policy = replay.checked_policy(text)
    _ensure_members_review(team, policy)
    version = PolicyVersion.objects.create(
        team=team,
        number=team.policies.count() + 1,
        name=policy.name,
        text=text.removeprefix("\ufeff").replace("\r\n", "\n"),
        adopted_by=by if isinstance(by, User) else None,
    )
    record(entries.policy_adopted(version))
    standing.end_void(team.id)
    return version


def _ensure_members_review(team: Team, policy: Policy) -> None:
    """A misspelt name would leave requests waiting for nobody."""
    reviewers = routes.reviewers_of([team.id])[team.id].values() if policy.groups else ()
    for group, members in policy.groups.items():
        if strangers := [name for name in members if name not in reviewers]:
            raise Invalid(
                f"`groups.{group}` has {', '.join(strangers[:5])}, who cannot review in the team "
                f"{team.name}. Give each the role reviewer, or take them off the list. "
                "The policy in force is unchanged."
            )
