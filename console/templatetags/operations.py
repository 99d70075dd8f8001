"""For the templates that show a file operation."""

from django import template
from django.utils.safestring import SafeString

from console.pages.listing import Listing, marked_up
from console.pages.operation_view import ShownOperation, shown_operation

register = template.Library()

register.filter("operation", shown_operation)


@register.filter
def plainly(text: str) -> SafeString:
    """A file's name can hold characters that hide or reorder its parts."""
    return marked_up(text)


@register.filter
def texts_in(operation: ShownOperation, listings: list[Listing]) -> list[tuple[str, Listing]]:
    return list(zip(operation.text_names, listings[1:], strict=True))
