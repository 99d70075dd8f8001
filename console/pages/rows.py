"""The list's rows as HTML. They are most of a page's work, so each is kept until it changes."""

import hashlib
import re

from django.core.cache.backends.locmem import LocMemCache
from django.db.models import Max
from django.template.loader import get_template
from django.urls import get_script_prefix
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from approvals.models import Erasure, PolicyVersion
from console.pages.inbox import Inbox
from console.templatetags.mayrun import countdown

ROWS_KEPT = 2_000

_COUNTDOWN = re.compile(r'<span data-seconds-left="[^<]*</span>')
_kept = LocMemCache(__name__, {"TIMEOUT": 600, "OPTIONS": {"MAX_ENTRIES": ROWS_KEPT}})


def rendered_rows(inbox: Inbox) -> SafeString:
    if not (listed := inbox.listed):
        return mark_safe("")
    standings = inbox.standings_of([key for key, group in listed.items() if group is None])
    # All that a row is made from is read before it, so that none is older than its key says.
    states: dict[object, object] = {
        key: (group.version, group.deadline, [each.id.int for each in group.members])
        for key, group in listed.items()
        if group
    }
    states |= {key: each for key, each in standings.items() if not each.can_change}
    shared = _shared_by_rows(inbox)
    names = {
        key: hashlib.sha256(repr((key, state, shared)).encode()).hexdigest()
        for key, state in states.items()
    }
    rows = {key: _kept.get(names[key], "") if key in names else "" for key in listed}
    for key, group in listed.items():
        if rows[key] and group and group.deadline:
            rows[key] = _COUNTDOWN.sub(countdown(group.deadline), rows[key])
    template = get_template("queue/row.html")
    for row in inbox.rows_of({key: listed[key] for key, html in rows.items() if not html}):
        rows[key := row.request.id] = template.render({"row": row})
        if key in names:
            _kept.set(names[key], rows[key])
    return mark_safe("".join(rows.values()))


def _shared_by_rows(inbox: Inbox) -> str:
    """A new policy or an erasure can change what is masked in any row."""
    policies = PolicyVersion.objects.filter(team__in=inbox.teams).values_list("team")
    masking = (
        sorted(policies.order_by().annotate(Max("number"))),
        Erasure.objects.aggregate(Max("id")),
    )
    place = get_script_prefix(), inbox.tab, inbox.query, len(inbox.teams) > 1
    return repr((masking, place, timezone.get_current_timezone_name(), timezone.localdate()))
