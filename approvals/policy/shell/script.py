"""Walks a shell script's syntax tree. A construct that is not handled is never approved."""

import re
from collections.abc import Callable

from tree_sitter import Node

from approvals.policy import patterns
from approvals.policy.command_lines.options import EMPTY, Word, merge
from approvals.policy.common.files import Access
from approvals.policy.common.inspection import Inspection
from approvals.policy.common.report import TooComplex
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE
from approvals.policy.python import reader
from approvals.policy.shell import commands, sqlite, words
from approvals.policy.shell.parsing import parse, source_of
from approvals.policy.shell.state import FROM_DATA, Shell

_SEQUENCES = expand("program compound_statement do_group negated_command variable_assignments")
_BRANCHES = {"if_statement", "elif_clause", "else_clause"}
_EXPRESSIONS = {"test_command", "subscript", "arithmetic_expansion"}
_FILE_TESTS = re.compile(r"-[a-hkprsuwxGLNOS]")
_SIMPLE = {"<": Access.READ, ">": Access.WRITE, ">>": Access.APPEND}

_EXPANDS = re.compile(r"[$`\\]")

# Here-documents that hold code, where it is certain that exactly their text is what runs.
_START = r"""<< ?(?P<quote>['"]?)(?P<end>\w+)(?P=quote)"""
_BODY = r" *\n(?P<code>(?s:.*)\n)(?P=end)"
_TARGET = r"> ?(?P<path>[\w./-]+\.(?:py|sh))"
_PYTHON_DOCUMENT = re.compile(
    rf"(?P<program>python3?)(?: -u)?(?: -)? *{_START}"
    rf"(?: +(?:>>? ?[\w./-]+|2>&1))*(?: *\|[\w ./-]+)?{_BODY}"
)
_SCRIPT_DOCUMENTS = [
    re.compile(rf"(?:mkdir -p [\w./-]+ && )?(?P<program>cat) +{first} +{second}{_BODY}")
    for first, second in [(_TARGET, _START), (_START, _TARGET)]
]


def read_shell(inspection: Inspection, code: str, arguments: list[Word]) -> None:
    root = parse(inspection.report, code)
    if root is None:
        return
    shell = Shell(inspection, arguments)
    run(shell, root)
    for name in sorted(shell.functions.keys() - shell.called):
        call_function(shell, name, [])


def run_all(shell: Shell, nodes: list[Node]) -> Word:
    if len(nodes) == 1:
        return run(shell, nodes[0]) or FROM_DATA
    return merge([run(shell, node) for node in nodes]) or FROM_DATA


def run(shell: Shell, node: Node, extra: list[Node] | None = None) -> Word:
    """Gives the lines that the statement may print. `extra` is arguments after a redirection."""
    kind = node.type
    if kind == "comment":
        return EMPTY
    shell.report.line = node.start_point[0] + 1
    shell.report.spend(5)
    if kind == "command":
        return _command(shell, node, extra or [])
    if kind in ("list", "pipeline"):
        return (_list if kind == "list" else _pipeline)(shell, node, extra)
    if extra:
        raise TooComplex
    if kind == "redirected_statement":
        return _run_redirected(shell, node) or FROM_DATA
    _check_foreground(shell, node)
    if kind in _HANDLERS:
        return _HANDLERS[kind](shell, node) or FROM_DATA
    if kind == "test_command" or (node.children[:1] and node.children[0].type == "(("):
        read_condition(shell, node)
    elif kind in _SEQUENCES:
        return run_all(shell, node.named_children)
    elif kind in _BRANCHES or kind == "subshell":
        with shell.subshell() if kind == "subshell" else shell.branch():
            return run_all(shell, node.named_children)
    else:
        raise TooComplex
    return EMPTY


def _check_foreground(shell: Shell, node: Node) -> None:
    for child in node.children:
        if child.type == "&":
            shell.report.line = child.start_point[0] + 1
            shell.report.flag(Category.PROCESS, "Leaves a command running in the background.")


def _command(shell: Shell, node: Node, extra: list[Node]) -> Word:
    shell.files.statement += 1
    if shell.inline_python and (inline := shell.inline_python.pop(node.id, None)):
        reader.read_inline(shell.inspection, *inline, arguments=[])
        return FROM_DATA
    if not extra and (line := words.bare_arguments(shell, node)):
        return _run_line(shell, node, line)
    first_line = shell.report.line
    name = node.child_by_field_name("name")
    nodes = ([name] if name else []) + node.children_by_field_name("argument")
    settings: list[Node] = []
    redirects: list[Node] = []
    if others := node.named_child_count - len(nodes):
        settings = [child for child in node.named_children if child.type == "variable_assignment"]
        redirects = node.children_by_field_name("redirect")
        if len(settings) + len(redirects) != others:
            raise TooComplex
    line = words.arguments(shell, nodes + extra)
    for setting in settings:
        variable = source_of(setting.named_children[0])
        word = _assigned(shell, setting)
        if variable != "IFS":
            shell.export(variable, word)
    for each in redirects:
        _redirect(shell, each)
    shell.report.line = first_line
    return _run_line(shell, node, line)


def _run_line(shell: Shell, node: Node, line: list[Word]) -> Word:
    if line[:1] != [{"sqlite3"}] or "sqlite3" in shell.functions:
        return commands.run(shell, line)
    outer, shell.piped = shell.piped, sqlite.input_of(shell, node)
    output = commands.run(shell, line)
    shell.piped = outer
    return output


def _list(shell: Shell, node: Node, extra: list[Node] | None) -> Word:
    parts = [child for child in node.named_children if child.type != "comment"]
    output = run(shell, parts[0])
    with shell.branch():
        return merge([output, run(shell, parts[-1], extra)])


def _pipeline(shell: Shell, node: Node, extra: list[Node] | None) -> Word:
    outer, report = shell.piped, shell.report
    first_line = report.line
    lines = [] if extra else words.bare_pipeline(node)
    if lines and all(line[0] != {"sqlite3"} for line in lines):
        for line in lines:
            report.line = first_line
            report.spend(5 + len(line))
            shell.files.statement += 1
            with shell.subshell():
                shell.piped = commands.run(shell, line) or FROM_DATA
    else:
        parts = [child for child in node.named_children if child.type != "comment"]
        for part in parts:
            with shell.subshell():
                shell.piped = run(shell, part, extra if part is parts[-1] else None) or FROM_DATA
    output, shell.piped = shell.piped, outer
    return output


def _assigned(shell: Shell, node: Node) -> Word:
    value = node.child_by_field_name("value")
    return words.value(shell, value) if value else frozenset({""})


def _assignment(shell: Shell, node: Node) -> None:
    target = node.named_children[0]
    word = _assigned(shell, node)
    name = source_of(target).partition("[")[0]
    old = shell.variables.get(name, frozenset({""}))
    if target.type == "subscript":
        read_condition(shell, target)
        word = merge([old, word])
    elif node.children[1].type == "+=":
        is_array = node.named_children[-1].type == "array"
        word = merge([old, word] if is_array else [frozenset(a + b for a in old for b in word)])
    if name == "IFS" and not all(set(text) <= set(",;|\t\n ") for text in word):
        raise TooComplex
    shell.assign(name, word)


def _declaration(shell: Shell, node: Node) -> None:
    keyword = node.children[0].type
    if not node.named_children:
        shell.report.flag(Category.ENVIRONMENT, "Lists the environment's variables.")
    for child in node.named_children:
        name = source_of(child).partition("=")[0]
        if child.type == "variable_assignment":
            _assignment(shell, child)
        elif child.type == "variable_name":
            shell.assign(name, shell.variables.get(name, frozenset({""})))
        elif name not in ("-a", "-A", "-r"):
            shell.report.flag(Category.ENVIRONMENT, f"Uses `{keyword}` on the environment.")
        if keyword == "export":
            shell.export(name, shell.variables.get(name, FROM_DATA))


def _loop(shell: Shell, node: Node) -> Word:
    """Read the body until it settles. A variable that does not could become anything."""
    named = node.child_by_field_name("variable")
    variable = source_of(named) if named else None
    listed = node.children_by_field_name("value")
    each = merge(words.arguments(shell, listed)) if listed else shell.get("@")
    body = node.child_by_field_name("body")
    output = FROM_DATA
    for is_last in (False, False, True):
        footprint = shell.files.footprint()
        with shell.branch() as gained:
            if variable:
                shell.assign(variable, each)
            for part in [body] if variable and body else node.named_children:
                if part == body or node.type == "while_statement":
                    output = run(shell, part)
                elif not variable:
                    read_condition(shell, part)
        changed = gained - {variable} if variable else gained
        for name in changed if is_last else []:
            shell.assign(name, shell.variables[name] | {OPAQUE})
        if not changed and shell.files.footprint() == footprint:
            break
    return output


def _case(shell: Shell, node: Node) -> None:
    words.arguments(shell, node.children_by_field_name("value"))
    for item in (child for child in node.named_children if child.type == "case_item"):
        choices = item.children_by_field_name("value")
        words.arguments(shell, choices)
        with shell.branch():
            run_all(shell, [child for child in item.named_children if child not in choices])


def _define(shell: Shell, node: Node) -> None:
    name = source_of(node.named_children[0])
    if name in shell.functions and shell.functions[name] != node:
        raise TooComplex
    shell.functions[name] = node


def call_function(shell: Shell, name: str, arguments: list[Word]) -> Word:
    if name in shell.inspection.running:
        shell.report.flag(Category.PROCESS, "Calls a shell function from inside itself.")
        return FROM_DATA
    shell.called.add(name)
    shell.inspection.running.append(name)
    outer, shell.arguments = shell.arguments, arguments
    with shell.branch():
        output = run_all(shell, shell.functions[name].named_children[1:])
    shell.arguments = outer
    shell.inspection.running.pop()
    return output


def read_condition(shell: Shell, node: Node) -> None:
    """A test or some arithmetic: only the words inside it can do anything."""
    kind = node.type
    if kind == "variable_assignment":
        _assignment(shell, node)
    elif kind == "variable_name":
        name = source_of(node)
        if name not in shell.variables:
            shell.assign(name, frozenset({"0" + DATA}))
    elif kind == "unary_expression" and _FILE_TESTS.fullmatch(source_of(node.children[0])):
        for path in merge(words.arguments(shell, node.named_children[1:])):
            shell.files.touch(path, Access.LOOK)
    elif kind.endswith("_expression") or kind in _EXPRESSIONS or kind == "compound_statement":
        # The parser reads `[ a > b ]` as a comparison, and the shell as a redirection.
        if node.children[0].type == "[" and _has_bare_angle(node):
            raise TooComplex
        for child in node.named_children:
            read_condition(shell, child)
    elif kind != "test_operator":
        words.value(shell, node)


def _has_bare_angle(node: Node) -> bool:
    if node.type in ("string", "raw_string", "command_substitution"):
        return False
    if node.type.endswith("_expression") or node.type == "test_command":
        return any(map(_has_bare_angle, node.children))
    return re.search(r"(?<!\\)[<>]", source_of(node)) is not None


def _run_redirected(shell: Shell, node: Node) -> Word:
    body = node.child_by_field_name("body")
    redirects = [child for child in node.named_children if child != body]
    if body and len(redirects) == 1 and (simple := _simple(redirects[0])):
        return _run_with_file(shell, body, redirects[0], *simple)
    extra = [word for r in redirects for word in r.children_by_field_name("destination")[1:]]
    outer = shell.piped
    if inputs := [each for each in redirects if b"<" in (each.text or b"")[:2]]:
        shell.piped = _lines_from(shell, inputs)
    if body and not extra:
        _note_python(shell, body, redirects)
    # The command goes first, so that `sort a > a` counts as reading `a` before writing it.
    output = run(shell, body, extra) if body else FROM_DATA
    shell.piped = outer
    for each in sorted(redirects, key=lambda r: not (r.text or b"").startswith(b"<")):
        _redirect(shell, each, ends_line=False)
    _note_script(shell, node)
    return output


def _simple(node: Node) -> tuple[Access, Node] | None:
    """`< file`, `> file` or `>> file`, which is most redirections."""
    parts = node.children
    access = _SIMPLE.get(parts[0].type) if len(parts) == 2 else None
    return (access, parts[1]) if access and parts[1].type in ("word", "string") else None


def _run_with_file(shell: Shell, body: Node, node: Node, access: Access, target: Node) -> Word:
    outer = shell.piped
    shell.piped = FROM_DATA if access is Access.READ else outer
    output = run(shell, body)
    shell.piped = outer
    shell.report.line = node.start_point[0] + 1
    for word in words.arguments(shell, [target]):
        for path in word:
            shell.files.touch(path, access)
    return output


def _lines_from(shell: Shell, inputs: list[Node]) -> Word:
    """What a command reads. Only `< <(command)` says more than that it is data."""
    if len(inputs) == 1 and source_of(inputs[0]).startswith("< <("):
        source = inputs[0].named_children[0]
        if source.type == "process_substitution":
            with shell.subshell():
                return run_all(shell, source.named_children)
    return FROM_DATA


def _redirect(shell: Shell, node: Node, *, ends_line: bool = True) -> Word:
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
    start = next(source_of(c) for c in node.children if c.type == "heredoc_start")
    delimiter = re.fullmatch(r"""(['"]?)(\w+)\1""", start)
    if delimiter is None:
        raise TooComplex
    lines = source_of(node).split("\n")
    ends = [n for n, line in enumerate(lines) if n and line.strip().startswith(delimiter[2])]
    if ends != [len(lines) - 1] or lines[-1].lstrip("\t") != delimiter[2]:
        raise TooComplex
    text = "\n".join(lines[1:-1])
    if not delimiter[1] and _EXPANDS.search(text):
        body = next(child for child in node.children if child.type == "heredoc_body")
        # A backslash can join lines, and so hide the end from the parser.
        if "\\" in text or source_of(body).strip() != text.strip():
            raise TooComplex
        words.read_expansions(shell, body)
    else:
        shell.inspection.note_spelt_out(text + "\n")
    for child in node.named_children:
        if child.type.endswith("_redirect"):
            _redirect(shell, child)
        elif not child.type.startswith("heredoc_"):
            run(shell, child)


def _note_python(shell: Shell, body: Node, redirects: list[Node]) -> None:
    """`python - <<'EOF'`"""
    while body.type == "list":
        body = body.named_children[-1]
    if body.type != "command" or len(redirects) != 1:
        return
    # Taken from the whole statement, because the parser drops a lone `-`.
    statement = redirects[0].parent or body
    text = (statement.text or b"")[body.start_byte - statement.start_byte :].decode()
    found = _PYTHON_DOCUMENT.fullmatch(patterns.literal(text))
    if found and _is_exact(shell, found):
        shell.inline_python[body.id] = found["code"], body.start_point[0] + 2


def _note_script(shell: Shell, statement: Node) -> None:
    """`cat > job.py <<'EOF'`, if the lines below cannot be reached without it."""
    inspection = shell.inspection
    if inspection.running or statement.parent is None or statement.parent.type != "program":
        return
    for pattern in _SCRIPT_DOCUMENTS:
        found = pattern.fullmatch(source_of(statement))
        if found and _is_exact(shell, found):
            inspection.save_document(found["path"], found["code"])


def _is_exact(shell: Shell, found: re.Match[str]) -> bool:
    is_literal = bool(found["quote"]) or not _EXPANDS.search(found["code"])
    return is_literal and shell.functions.keys().isdisjoint({found["program"], "mkdir"})


_HANDLERS: dict[str, Callable[[Shell, Node], Word | None]] = {
    "file_redirect": _redirect,
    "variable_assignment": _assignment,
    "declaration_command": _declaration,
    "unset_command": _declaration,
    "for_statement": _loop,
    "c_style_for_statement": _loop,
    "while_statement": _loop,
    "case_statement": _case,
    "function_definition": _define,
}
