from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import record
from approvals.models import PolicyVersion, Team, User
from approvals.queries import replay
from approvals.queries.access import Administrator, Permission, ensure


@writing()
def adopt(team: Team, text: str, by: Administrator) -> PolicyVersion:
    ensure(by, Permission.ADMINISTER, team.id)
    policy = replay.checked_policy(text)
    version = PolicyVersion.objects.create(
        team=team,
        number=team.policies.count() + 1,
        name=policy.name,
        text=text.removeprefix("\ufeff").replace("\r\n", "\n"),
        adopted_by=by if isinstance(by, User) else None,
    )
    record(entries.policy_adopted(version))
    return version
