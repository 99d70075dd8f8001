"""Here-documents that hold code, where it is certain that exactly their text is what runs."""

import re

from tree_sitter import Node

from approvals.policy import patterns
from approvals.policy.shell import words
from approvals.policy.shell.state import Shell

EXPANDS = re.compile(r"[$`\\]")

_START = r"""<< ?(?P<quote>['"]?)(?P<end>\w+)(?P=quote)"""
_BODY = r" *\n(?P<code>(?s:.*)\n)(?P=end)"
_TARGET = r"> ?(?P<path>[\w./-]+\.(?:py|sh))"
_PYTHON = re.compile(
    rf"(?P<program>python3?)(?: -u)?(?: -)? *{_START}"
    rf"(?: +(?:>>? ?[\w./-]+|2>&1))*(?: *\|[\w ./-]+)?{_BODY}"
)
_SCRIPTS = [
    re.compile(rf"(?:mkdir -p [\w./-]+ && )?(?P<program>cat) +{first} +{second}{_BODY}")
    for first, second in [(_TARGET, _START), (_START, _TARGET)]
]


def note_python(shell: Shell, body: Node, redirects: list[Node]) -> None:
    """`python - <<'EOF'`"""
    while body.type == "list":
        body = body.named_children[-1]
    if body.type != "command" or len(redirects) != 1:
        return
    # Taken from the whole statement, because the parser drops a lone `-`.
    statement = redirects[0].parent or body
    text = (statement.text or b"")[body.start_byte - statement.start_byte :].decode()
    found = _PYTHON.fullmatch(patterns.literal(text))
    if found and _is_exact(shell, found):
        shell.inline_python[body.id] = found["code"], body.start_point[0] + 2


def note_script(shell: Shell, statement: Node) -> None:
    """`cat > job.py <<'EOF'`, if the lines below cannot be reached without it."""
    inspection = shell.inspection
    if inspection.running or statement.parent is None or statement.parent.type != "program":
        return
    for pattern in _SCRIPTS:
        found = pattern.fullmatch(words.source_of(statement))
        if found and _is_exact(shell, found):
            inspection.save_document(found["path"], found["code"])


def _is_exact(shell: Shell, found: re.Match[str]) -> bool:
    is_literal = bool(found["quote"]) or not EXPANDS.search(found["code"])
    return is_literal and shell.functions.keys().isdisjoint({found["program"], "mkdir"})
