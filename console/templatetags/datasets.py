from django import template

from approvals.models import Session, Verdict
from approvals.queries import datasets

register = template.Library()


@register.simple_tag
def dataset_modules(verdict: Verdict, session: Session) -> list[str]:
    """The datasets' Python files that an approval lets load."""
    allowed = set(verdict.modules)
    found = datasets.modules_in(session).items() if allowed else ()
    return [f"{top}/{path}" for top, each in found for path in each if each[path] in allowed]
