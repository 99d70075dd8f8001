from approvals import limits
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import record
from approvals.errors import Invalid
from approvals.models import PolicyVersion, Team, User
from approvals.policy.rules import InvalidPolicy, Policy, parse_policy
from approvals.queries.access import Administrator, Permission, ensure


@writing()
def adopt(team: Team, text: str, by: Administrator) -> PolicyVersion:
    ensure(by, Permission.ADMINISTER, team.id)
    policy = checked_policy(text)
    version = PolicyVersion.objects.create(
        team=team,
        number=team.policies.count() + 1,
        name=policy.name,
        text=text.removeprefix("\ufeff").replace("\r\n", "\n"),
        adopted_by=by if isinstance(by, User) else None,
    )
    record(entries.policy_adopted(version))
    return version


def checked_policy(text: str) -> Policy:
    try:
        if len(text) > limits.POLICY_LENGTH:
            raise InvalidPolicy(f"A policy may have {limits.POLICY_LENGTH:,} characters.")
        return parse_policy(text)
    except InvalidPolicy as error:
        raise Invalid(f"{error} The policy in force is unchanged.") from None
