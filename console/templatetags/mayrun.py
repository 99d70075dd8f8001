"""How values are worded on pages."""

from dataclasses import dataclass
from datetime import datetime

from django import template
from django.utils import dateformat, timezone
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe

from approvals.audit.log import timestamp
from approvals.models import Answer, ReleaseDecision, Request, Status
from approvals.policy.sensitive.kinds import in_words
from approvals.queries.masks import Mask
from approvals.queries.strikes import struck_in_words
from approvals.time_spans import time_span
from sandbox.backends.registry import BACKENDS

register = template.Library()
register.filter(in_words)
register.filter(time_span)


@dataclass(frozen=True)
class Look:
    tone: str
    # So that colour is never the only signal.
    symbol: str


_BUSY, _GOOD, _BAD = Look("busy", "●"), Look("good", "✓"), Look("bad", "✕")
_QUIET = Look("quiet", "○")
_LOOKS: dict[str, Look] = {
    Status.PENDING: Look("warn", "◆"),
    Status.AWAITING_RELEASE: Look("warn", "◆"),
    Status.DISCARDED: _BAD,
    Status.APPROVED: _GOOD,
    Status.QUEUED: _BUSY,
    Status.RUNNING: _BUSY,
    Status.ASKED: Look("busy", "?"),
    Status.REJECTED: _BAD,
    Status.DENIED: _BAD,
    Status.REFUSED: _BAD,
    Status.TIMED_OUT: _BAD,
    Status.OUT_OF_MEMORY: _BAD,
    Status.UNKNOWN: Look("warn", "?"),
}


@register.filter
def badge(request: Request) -> SafeString:
    look, label = _LOOKS.get(request.status, _QUIET), request.get_status_display()
    if request.status == Status.FINISHED:
        look, label = (_GOOD, "Succeeded") if request.execution.exit_code == 0 else (_BAD, "Failed")
    elif request.status == Status.APPROVED and request.is_durable:
        look, label = _QUIET, "Approved, yet to run"
    return format_html(
        '<span class="badge {}"><span aria-hidden="true">{}</span> {}</span>',
        look.tone,
        look.symbol,
        label,
    )


@register.filter
def category_label(category: str) -> str:
    return category.replace("-", " ").capitalize()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@register.filter
def sentence(text: str) -> SafeString:
    """Escape text, and set what it has in backticks as code."""
    parts = conditional_escape(text).split("`")
    if len(parts) % 2 == 0:
        return conditional_escape(text)
    return mark_safe("".join(f"<code>{p}</code>" if i % 2 else p for i, p in enumerate(parts)))


@register.filter
def words(text: str, mask: Mask) -> str:
    return mask.words(text)


@register.filter
def data(text: str, mask: Mask) -> str:
    return mask.data(text)


@register.filter
def struck(row: Answer | ReleaseDecision) -> str:
    if isinstance(row, Answer):
        return struck_in_words(row.struck_lines, row.struck_files)
    return struck_in_words(len(row.struck_lines), len(row.struck_files))


@register.filter
def moment(when: datetime, pattern: str = "j M Y, H:i:s") -> SafeString:
    """In the reader's zone, with UTC at hand."""
    utc = timestamp(when)
    local = dateformat.format(timezone.localtime(when), pattern)
    return format_html('<time datetime="{}" title="{} UTC">{}</time>', utc, utc[:19], local)


@register.filter
def recent(when: datetime) -> SafeString:
    return moment(when, "H:i" if timezone.localdate(when) == timezone.localdate() else "j M")


@register.filter
def clock(when: datetime) -> SafeString:
    """With its day unless that is today, since a request can wait overnight."""
    is_today = timezone.localdate(when) == timezone.localdate()
    return moment(when, "H:i:s" if is_today else r"H:i:s \o\n j M")


@register.filter
def countdown(deadline: datetime) -> SafeString:
    """The page's script keeps it ticking, by its own clock."""
    seconds = max(0, round((deadline - timezone.now()).total_seconds()))
    shown = time_span(seconds) if seconds >= 3600 else f"{seconds // 60}:{seconds % 60:02}"
    return format_html('<span data-seconds-left="{}">{}</span>', seconds, shown)


@register.filter
def mebibytes(size: int) -> str:
    return f"{size / 1024:g} GiB" if size % 256 == 0 and size >= 1024 else f"{size} MiB"


@register.simple_tag
def backends_with_kernels() -> str:
    return " or ".join(name.capitalize() for name, each in BACKENDS.items() if each.keeps_state)


@register.filter
def short_hash(digest: str) -> str:
    return digest.rpartition("sha256:")[2][:12]


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return "\N{EN DASH}"
    if seconds < 90:
        return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
