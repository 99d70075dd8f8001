"""Redirections and here-documents."""

import re

from tree_sitter import Node

from approvals.policy.files import Access
from approvals.policy.report import TooComplex
from approvals.policy.shell import documents, script, words
from approvals.policy.shell.state import FROM_DATA, Shell, Word, merge

_SIMPLE = {"<": Access.READ, ">": Access.WRITE, ">>": Access.APPEND}


def run_redirected(shell: Shell, node: Node) -> Word:
    body = node.child_by_field_name("body")
    redirects = [child for child in node.named_children if child != body]
    if body and len(redirects) == 1 and (simple := _simple(redirects[0])):
        return _run_with_file(shell, body, redirects[0], *simple)
    extra = [word for r in redirects for word in r.children_by_field_name("destination")[1:]]
    outer = shell.piped
    if inputs := [each for each in redirects if b"<" in (each.text or b"")[:2]]:
        shell.piped = _lines_from(shell, inputs)
    if body and not extra:
        documents.note_python(shell, body, redirects)
    # The command goes first, so that `sort a > a` counts as reading `a` before writing it.
    output = script.run(shell, body, extra) if body else FROM_DATA
    shell.piped = outer
    for each in sorted(redirects, key=lambda r: not (r.text or b"").startswith(b"<")):
        redirect(shell, each, ends_line=False)
    documents.note_script(shell, node)
    return output


def _simple(node: Node) -> tuple[Access, Node] | None:
    """`< file`, `> file` or `>> file`, which is most redirections."""
    parts = node.children
    access = _SIMPLE.get(parts[0].type) if len(parts) == 2 else None
    return (access, parts[1]) if access and parts[1].type in ("word", "string") else None


def _run_with_file(shell: Shell, body: Node, node: Node, access: Access, target: Node) -> Word:
    outer = shell.piped
    shell.piped = FROM_DATA if access is Access.READ else outer
    output = script.run(shell, body)
    shell.piped = outer
    shell.report.line = node.start_point[0] + 1
    for word in words.arguments(shell, [target]):
        for path in word:
            shell.files.touch(path, access)
    return output


def _lines_from(shell: Shell, inputs: list[Node]) -> Word:
    """What a command reads. Only `< <(command)` says more than that it is data."""
    if len(inputs) == 1 and words.source_of(inputs[0]).startswith("< <("):
        source = inputs[0].named_children[0]
        if source.type == "process_substitution":
            with shell.subshell():
                return script.run_all(shell, source.named_children)
    return FROM_DATA


def redirect(shell: Shell, node: Node, *, ends_line: bool = True) -> Word:
    shell.report.line = node.start_point[0] + 1
    kind = node.type
    if kind == "heredoc_redirect":
        _here_document(shell, node)
    elif kind == "herestring_redirect":
        words.arguments(shell, node.named_children)
    elif kind != "file_redirect":
        raise TooComplex
    else:
        operator = next(child.type for child in node.children if not child.is_named)
        targets = node.children_by_field_name("destination")
        if ends_line and len(targets) > 1:
            raise TooComplex
        access = Access.READ if operator.startswith("<") else Access.WRITE
        for target in merge(words.arguments(shell, targets[:1])):
            if not (operator.endswith("&") and target.isdecimal()):
                shell.files.touch(target, Access.APPEND if ">>" in operator else access)
    return FROM_DATA


def _here_document(shell: Shell, node: Node) -> None:
    """Only as text. The commands that would run it as code are flagged on their own."""
    start = next(words.source_of(c) for c in node.children if c.type == "heredoc_start")
    delimiter = re.fullmatch(r"""(['"]?)(\w+)\1""", start)
    if delimiter is None:
        raise TooComplex
    lines = words.source_of(node).split("\n")
    ends = [n for n, line in enumerate(lines) if n and line.strip().startswith(delimiter[2])]
    if ends != [len(lines) - 1] or lines[-1].lstrip("\t") != delimiter[2]:
        raise TooComplex
    text = "\n".join(lines[1:-1])
    if not delimiter[1] and documents.EXPANDS.search(text):
        body = next(child for child in node.children if child.type == "heredoc_body")
        # A backslash can join lines, and so hide the end from the parser.
        if "\\" in text or words.source_of(body).strip() != text.strip():
            raise TooComplex
        words.read_expansions(shell, body)
    else:
        shell.inspection.note_spelt_out(text + "\n")
    for child in node.named_children:
        if child.type.endswith("_redirect"):
            redirect(shell, child)
        elif not child.type.startswith("heredoc_"):
            script.run(shell, child)
