"""Links to a file's page."""

from django import template
from django.urls import reverse
from django.utils.http import urlencode

from approvals.models import User
from approvals.policy.sensitive.kinds import PLACEHOLDER
from approvals.queries.access import Permission, may
from console.pages.audit_filters import TEXT_LENGTH
from mayrun_verify.file_names import FilePattern

register = template.Library()


@register.filter
def audits(user: User, team_id: int) -> bool:
    return may(user, Permission.AUDIT, team_id)


@register.filter
def file_url(name: str, sha256: str) -> str:
    """By its masked name. A placeholder holds for one session only, so such a file goes by hash."""
    # A slash keeps a name such as `data` from being read as a part of any name.
    typed = name if FilePattern(name).glob == FilePattern(f"/{name}").glob else f"/{name}"
    is_plain = not PLACEHOLDER.search(name) and len(typed) <= TEXT_LENGTH and "sha256:" not in name
    query = {"name": typed} if is_plain and FilePattern(typed).matches(name) else {"sha256": sha256}
    return f"{reverse('file')}?{urlencode(query)}"
