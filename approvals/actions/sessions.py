import posixpath
import unicodedata
import uuid
from collections.abc import Mapping, Sequence

from django.conf import settings
from django.utils import timezone

from approvals import limits
from approvals.actions import chunks, endings, tokens, usage
from approvals.actions import confidential as marks
from approvals.actions.writing import writing
from approvals.attributions import Attribution, nameless
from approvals.audit import entries
from approvals.audit.log import Entry, record
from approvals.db.bulk import insert_plain
from approvals.digests import digest_of
from approvals.errors import Conflict, Forbidden, Invalid, SessionEnded
from approvals.models import (
    EventKind,
    FileReference,
    ProfileVersion,
    Request,
    Session,
    Snapshot,
    Token,
    User,
    WithheldFile,
)
from approvals.models.requests import UNCOLLECTED
from approvals.queries.access import Permission, ensure, name_of
from approvals.queries.datasets import checked_names, for_a_new_session
from approvals.queries.masks import Mask
from approvals.text import checked_text, fold_name

DEFAULT_PROFILE = "default"


@writing()
def open_session(
    token: Token,
    key: str,
    title: str,
    profile: str = DEFAULT_PROFILE,
    timeout: int | None = None,
    on_behalf_of: str = "",
    work_dir: bool | None = None,
    writable: Sequence[str] = (),
    confidential: Sequence[str] = (),
    keyed: bool = False,
    series: str | None = None,
    exclude: Sequence[str] = (),
    datasets: Sequence[str] = (),
) -> Session:
    """In a `series`, a session that has ended gives its key to a new one, unless it is halted."""
    if series and not keyed:
        raise Invalid("Only a keyed session can be in a series.")
    if token.role != Token.Role.AGENT:
        raise Forbidden("Only an agent token can open a session.")
    # A session opened just after its token's end would never be ended.
    token.refresh_from_db()
    tokens.ensure_works(token)
    profile, names = fold_name(profile), checked_names(datasets)
    known = token.sessions.filter(key=key).first()
    kept_behind = _kept_behind(known, exclude) if keyed else []
    mark = digest_of([str(token.id), series]) if series else ""
    if mark:
        known = _current_in_series(token, mark, known, confidential)
    if known:
        if known.is_keyed != keyed:
            raise Conflict("That key belongs to another session. Choose a new one.")
        if keyed:
            asked = {
                "profile_name": profile != DEFAULT_PROFILE and profile,
                "timeout": timeout,
                "on_behalf_of": checked_text(on_behalf_of, "on_behalf_of", limits.TITLE_LENGTH),
                "writable": _checked_globs(writable, "writable"),
                "confidential": _checked_globs(confidential, "confidential"),
            }
            _rejoin(known, asked, names, has_work_dir=work_dir is not False)
            known.exclude = kept_behind
            known.save(update_fields=["exclude"])
        return known
    title = checked_text(title, "title", limits.TITLE_LENGTH)
    if not title:
        raise Invalid("Give the session a title. Reviewers see it first.")
    allowed = sorted(token.team.allowed_profiles.values_list("name", flat=True))
    if profile not in allowed:
        choices = ", ".join(allowed) or "none"
        raise Forbidden(f"This team may not use the profile {profile[:64]!r}. It has: {choices}.")
    defined = ProfileVersion.current(profile).profile
    cap, versions = defined.limits.max_timeout, for_a_new_session(token.team, names, defined)
    if timeout is not None and not 1 <= timeout <= cap:
        raise Invalid(f"The timeout must be from 1 to {cap} seconds under this profile.")
    session = Session(
        id=(session_id := uuid.uuid4()),
        team=token.team,
        token=token,
        key=key,
        is_keyed=keyed,
        series=mark,
        exclude=kept_behind,
        on_behalf_of=checked_text(on_behalf_of, "on_behalf_of", limits.TITLE_LENGTH),
        profile_name=profile,
        timeout=timeout or min(limits.DEFAULT_TIMEOUT, cap),
        has_work_dir=work_dir,
        writable=_checked_globs(writable, "writable"),
        confidential=_checked_globs(confidential, "confidential"),
        datasets=[{"name": each.dataset.name, "version": each.sha256} for each in versions],
        workspace=Snapshot.empty(session_id),
    )
    # Every list shows it, so it is stored masked.
    session.title = Mask(session).words(title)
    session.save(force_insert=True)
    record(entries.session_opened(session))
    marks.mark(session, marks.outlines_in(session, versions))
    return session


def _kept_behind(known: Session | None, exclude: Sequence[str]) -> list[str]:
    """A process that forgets `exclude` must not upload what an earlier one kept behind."""
    globs = sorted({*exclude, *(known.exclude if known else ())})
    if len(globs) > limits.EXCLUDED_GLOBS:
        raise Invalid(f"A keyed session's `exclude` takes up to {limits.EXCLUDED_GLOBS:,} entries.")
    return globs


def _current_in_series(
    token: Token, mark: str, known: Session | None, confidential: Sequence[str]
) -> Session | None:
    """The session to rejoin, or None if a new one may be opened."""
    if known:
        # The session that follows it has only the arguments that are given now.
        if set(known.confidential) - set(_checked_globs(confidential, "confidential")):
            raise Conflict(
                "The session with that key has confidential files. "
                "Give the MCP server the same `confidential`, or choose a new key."
            )
        if known.is_keyed and not known.series:
            known.series = mark
            known.save(update_fields=["series"])
        is_spent = known.ended_at and not known.requests.filter(UNCOLLECTED).exists()
        if known.is_halted or not (known.is_keyed and is_spent):
            return known
    if halted := token.sessions.filter(series=mark, is_halted=True).first():
        ensure_open(halted)
    if known:
        Session.objects.filter(id=known.id).update(key=None)
    return None


def _rejoin(
    session: Session, asked: Mapping[str, object], datasets: list[str], *, has_work_dir: bool
) -> None:
    """A caller may leave an argument out, but must not count on one that the session lacks."""

    def unordered(value: object) -> object:
        return set(value) if isinstance(value, list) else value

    differing = [
        f"`{field.removesuffix('_name')}`, {getattr(session, field) or None!r:.200}"
        for field, value in asked.items()
        if value and unordered(value) != unordered(getattr(session, field))
    ]
    if datasets != session.dataset_names:
        differing.append(f"`datasets`, {session.dataset_names or None!r}")
    if has_work_dir and not session.may_reach_a_folder:
        # Its runs' files were not checked for what a folder's tools would run.
        differing.append("`work_dir`, None")
    if differing:
        raise Conflict(
            f"The session with that key was opened with another {' and '.join(differing)}. "
            "Give the same arguments as then, or choose a new key."
        )
    Session.objects.filter(id=session.id, ended_at=None).update(active_at=timezone.now())


def _checked_globs(globs: Sequence[str], what: str) -> list[str]:
    if len(globs) > limits.GLOBS:
        raise Invalid(f"`{what}` takes up to {limits.GLOBS} names or globs.")
    texts = [checked_text(glob, f"name in `{what}`", limits.TITLE_LENGTH) for glob in globs]
    if what == "confidential" and not all(texts):
        raise Invalid("`confidential` has an empty name. To mark every upload, give `*`.")
    plain = (posixpath.normpath(unicodedata.normalize("NFC", text)) for text in texts if text)
    # `*` crosses folders here, so `**/` would only rule out the top one.
    return ["*" if glob == "." else glob.replace("**/*", "*") for glob in plain]


@writing()
def leave(session: Session) -> None:
    verb = "ended" if session.is_keyed else "left"
    endings.end_session(session, session.token, f"The agent {verb} the session.")


@writing()
def end(session: Session, reviewer: User) -> None:
    ensure(reviewer, Permission.REVIEW, session.team_id)
    reason = Attribution.SESSION_ENDED.to(name_of(reviewer))
    endings.end_session(session, reviewer, reason, halts=True)


@writing()
def let_go_on(session: Session, reviewer: User) -> None:
    """The session stays ended. Its series may have a new one, with caps of its own."""
    ensure(reviewer, Permission.REVIEW, session.team_id)
    halted = Session.objects.filter(id=session.id, is_halted=True).exclude(series="")
    if halted.update(is_halted=False):
        # The team's event, since a session that was erased can have no more of its own.
        kind, data = EventKind.SESSION_HALT_LIFTED, {"session": str(session.id)}
        record(Entry(kind=kind, by=reviewer, team=session.team_id, data=data))


def ensure_open(session: Session) -> None:
    if session.ended_at:
        reason = nameless(session.end_reason) or "The session has ended."
        raise SessionEnded(reason + _how_to_go_on(session))


def _how_to_go_on(session: Session) -> str:
    if not session.series:
        return " To go on, open a session with a new key." * session.is_keyed
    if not session.is_halted:
        return " A new session begins once every result of this one has been read."
    return (
        ' No more code will run until a reviewer presses "Let it go on", on the console\'s page '
        f"{settings.MAYRUN_PUBLIC_URL}/sessions/{session.id}/. Stop, and tell the user so."
    )


def hold_files(session: Session, sizes: Mapping[str, int]) -> None:
    """Takes each file's size by its hash."""
    insert_plain(FileReference, {"session": session.id}, ["sha256"], zip(sizes), may_exist=True)
    charges = chunks.hold(session, sizes, is_readable=not session.is_confidential)
    usage.charge(session.token_id, charges)


def withhold_files(
    session: Session,
    sizes: Mapping[str, int],
    of: Request | None = None,
    output: Mapping[str, int] | None = None,
) -> None:
    """The session holds them, and its agent cannot read them. `of` is the run that left them.

    Its `output` is stored whole, so the store is not asked for the chunks of that.
    """
    chunks.hold(session, sizes, is_readable=False)
    sizes = {**sizes, **(output or {})}
    insert_plain(WithheldFile, {"session": session.id}, ["sha256"], zip(sizes))
    if of and session.is_confidential:
        usage.charge_in_the_round(session.token_id, of.id, sum(sizes.values()))
    else:
        usage.charge(session.token_id, sizes)
