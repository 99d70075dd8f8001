"""Parts of a request's page that its templates work out for themselves."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.models import Request, Status
from console.pages import conditions, twins
from console.templatetags.mayrun import badge

register = template.Library()
register.simple_tag(conditions.facts_of)


@register.simple_tag(takes_context=True)
def near_twin(context: template.RequestContext) -> twins.Twin | None:
    """groups.js names the request that was read before this one."""
    http, view = context.request, context["view"]
    last_read = http.headers.get("Mayrun-Last-Read", "")
    return twins.twin_of(view.request, last_read, context["user"], view.code_mask)


@register.filter
def plain_badge(request: Request) -> SafeString:
    """Beside code that is still to be judged, where a green tick would seem to vouch for it."""
    has_run = request.status == Status.FINISHED and request.execution.exit_code == 0
    if not has_run and request.status != Status.APPROVED:
        return badge(request)
    label = "Ran" if has_run else "Yet to run"
    return format_html(
        '<span class="badge quiet"><span aria-hidden="true">○</span> {}</span>', label
    )
