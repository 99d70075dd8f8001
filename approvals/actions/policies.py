from approvals import limits
from approvals.access import Administrator, Permission, ensure
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import Entry, record
from approvals.errors import Invalid, TooLarge
from approvals.models import PolicyVersion, SavedReason, Team, User
from approvals.policy.rules import InvalidPolicy, Policy, parse_policy
from approvals.text import checked_text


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


@writing()
def save_reason(team: Team, text: str, by: Administrator) -> None:
    ensure(by, Permission.ADMINISTER, team.id)
    text = checked_text(text, "reason", limits.TITLE_LENGTH)
    if not text:
        raise Invalid("Write the reason to save.")
    if team.saved_reasons.count() >= limits.SAVED_REASONS:
        raise TooLarge(f"A team has {limits.SAVED_REASONS} saved reasons at most. Remove one.")
    if SavedReason.objects.get_or_create(team=team, text=text)[1]:
        record(Entry(kind="saved_reason.added", by=by, team=team.id, content={"reason": text}))


@writing()
def remove_reason(team: Team, reason_id: str, by: Administrator) -> None:
    ensure(by, Permission.ADMINISTER, team.id)
    for saved in team.saved_reasons.all():
        if str(saved.id) == reason_id:
            content = {"reason": saved.text}
            record(Entry(kind="saved_reason.removed", by=by, team=team.id, content=content))
            saved.delete()
