from approvals.access import Administrator, Permission, ensure
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import record
from approvals.errors import Invalid
from approvals.models import PolicyVersion, Team, User
from approvals.policy.rules import InvalidPolicy, parse_policy


@writing()
def adopt(team: Team, text: str, by: Administrator) -> PolicyVersion:
    ensure(by, Permission.ADMINISTER, team.id)
    try:
        policy = parse_policy(text)
    except InvalidPolicy as error:
        raise Invalid(f"{error}\nThe policy in force is unchanged.") from None
    version = PolicyVersion.objects.create(
        team=team,
        number=team.policies.count() + 1,
        name=policy.name,
        text=text,
        adopted_by=by if isinstance(by, User) else None,
    )
    record(entries.policy_adopted(version))
    return version
