"""Walks a shell script's syntax tree. A construct that is not handled is never approved."""

import re

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from approvals.policy.files import Access
from approvals.policy.findings import Category
from approvals.policy.inspection import Inspection
from approvals.policy.patterns import DATA, OPAQUE
from approvals.policy.report import TooComplex
from approvals.policy.shell import commands, words
from approvals.policy.shell.state import FROM_DATA, Shell, Word, merge

MAX_SCRIPT_CHARACTERS = 64_000
MAX_HERE_DOCUMENTS = 8

_BASH = Language(tree_sitter_bash.language())
# Bash joins the two halves into one word, and the parser does not.
_SPLIT_WORD = re.compile(r"[^\s\\]\\\n\S")
_SEQUENCES = {
    "program",
    "compound_statement",
    "do_group",
    "negated_command",
    "variable_assignments",
}
_BRANCHES = {"if_statement", "elif_clause", "else_clause"}
_EXPRESSIONS = {"test_command", "subscript", "arithmetic_expansion"}
_FILE_TESTS = re.compile(r"-[a-hkprsuwxGLNOS]")


def read_shell(inspection: Inspection, code: str, arguments: list[Word]) -> None:
    report = inspection.report
    if len(code) > MAX_SCRIPT_CHARACTERS or code.count("<<") > MAX_HERE_DOCUMENTS:
        report.flag(Category.UNRECOGNISED, "Is too large a shell script to analyse.")
        return
    root = Parser(_BASH).parse(code.encode()).root_node
    if root.has_error or _SPLIT_WORD.search(code):
        report.line = _first_error(root).start_point[0] + 1
        report.flag(Category.UNRECOGNISED, "Has shell syntax that could not be read.")
        return
    shell = Shell(inspection, arguments)
    run(shell, root)
    for name in sorted(shell.functions.keys() - shell.called):
        call_function(shell, name, [])


def _first_error(node: Node) -> Node:
    while not node.is_error and (inner := [c for c in node.children if c.has_error]):
        node = inner[0]
    return node


def run_all(shell: Shell, nodes: list[Node]) -> Word:
    return merge([run(shell, node) for node in nodes]) or FROM_DATA


def run(shell: Shell, node: Node, extra: list[Node] | None = None) -> Word:
    """Gives the lines that the statement may print. `extra` is arguments after a redirection."""
    shell.report.line = node.start_point[0] + 1
    shell.report.spend(5)
    kind, children = node.type, node.named_children
    if kind == "command":
        return _command(shell, node, extra or [])
    if kind in ("list", "pipeline"):
        return _chain(shell, node, extra)
    if extra:
        raise TooComplex
    if kind == "test_command" or (node.children[:1] and node.children[0].type == "(("):
        read_condition(shell, node)
    elif kind in _SEQUENCES:
        return run_all(shell, children)
    elif kind in _BRANCHES or kind == "subshell":
        with shell.subshell() if kind == "subshell" else shell.branch():
            return run_all(shell, children)
    elif kind in _HANDLERS:
        return _HANDLERS[kind](shell, node) or FROM_DATA
    elif kind != "comment":
        raise TooComplex
    return frozenset()


def _command(shell: Shell, node: Node, extra: list[Node]) -> Word:
    shell.files.statement += 1
    settings = [child for child in node.named_children if child.type == "variable_assignment"]
    redirects = node.children_by_field_name("redirect")
    name = node.child_by_field_name("name")
    nodes = [*filter(None, [name]), *node.children_by_field_name("argument"), *extra]
    if len(settings) + len(redirects) + len(nodes) - len(extra) != node.named_child_count:
        raise TooComplex
    line = words.arguments(shell, nodes)
    for setting in settings:
        variable = words.source_of(setting.named_children[0])
        _assigned(shell, setting)
        if variable != "IFS":
            shell.export(variable)
    for redirect in redirects:
        _redirect(shell, redirect, ends_line=True)
    shell.report.line = node.start_point[0] + 1
    return commands.run(shell, line)


def _chain(shell: Shell, node: Node, extra: list[Node] | None) -> Word:
    parts = [child for child in node.named_children if child.type != "comment"]
    outer = shell.piped
    if node.type == "list":
        output = run(shell, parts[0])
        with shell.branch():
            return merge([output, run(shell, parts[-1], extra)])
    for part in parts:
        with shell.subshell():
            shell.piped = run(shell, part, extra if part is parts[-1] else None) or FROM_DATA
    output, shell.piped = shell.piped, outer
    return output


def _redirected(shell: Shell, node: Node) -> Word:
    body = node.child_by_field_name("body")
    redirects = [child for child in node.named_children if child != body]
    extra = [word for r in redirects for word in r.children_by_field_name("destination")[1:]]
    outer = shell.piped
    if any(b"<" in (redirect.text or b"")[:2] for redirect in redirects):
        shell.piped = FROM_DATA
    # The command goes first, so that `sort a > a` counts as reading `a` before writing it.
    output = run(shell, body, extra) if body else FROM_DATA
    shell.piped = outer
    for redirect in sorted(redirects, key=lambda r: not (r.text or b"").startswith(b"<")):
        _redirect(shell, redirect, ends_line=False)
    return output


def _redirect(shell: Shell, node: Node, *, ends_line: bool = True) -> Word:
    shell.report.line = node.start_point[0] + 1
    if node.type == "heredoc_redirect":
        _here_document(shell, node)
    elif node.type == "herestring_redirect":
        words.arguments(shell, node.named_children)
    elif node.type != "file_redirect":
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
    """Only as plain text. The commands that would run it as code are flagged on their own."""
    start = next(words.source_of(c) for c in node.children if c.type == "heredoc_start")
    delimiter = re.fullmatch(r"""(['"]?)(\w+)\1""", start)
    if delimiter is None:
        raise TooComplex
    lines = words.source_of(node).split("\n")
    ends = [n for n, line in enumerate(lines) if n and line.strip().startswith(delimiter[2])]
    if ends != [len(lines) - 1] or lines[-1].lstrip("\t") != delimiter[2]:
        raise TooComplex
    if not delimiter[1] and re.search(r"[$`\\]", "\n".join(lines[1:])):
        message = "Expands variables or commands inside a here-document, which is not analysed."
        shell.report.flag(Category.UNRECOGNISED, message)
    for child in node.named_children:
        if child.type.endswith("_redirect"):
            _redirect(shell, child)
        elif not child.type.startswith("heredoc_"):
            run(shell, child)


def _assigned(shell: Shell, node: Node) -> Word:
    value = node.child_by_field_name("value")
    return words.value(shell, value) if value else frozenset({""})


def _assignment(shell: Shell, node: Node) -> None:
    target = node.named_children[0]
    word = _assigned(shell, node)
    name = words.source_of(target).partition("[")[0]
    old = shell.variables.get(name, frozenset({""}))
    if target.type == "subscript":
        read_condition(shell, target)
        word = merge([old, word])
    elif node.children[1].type == "+=":
        is_array = node.named_children[-1].type == "array"
        word = merge([old, word] if is_array else [frozenset(a + b for a in old for b in word)])
    if name == "IFS" and not all(set(text) <= set(",;|\t\n ") for text in word):
        raise TooComplex
    shell.set(name, word)


def _declaration(shell: Shell, node: Node) -> None:
    keyword = node.children[0].type
    if not node.named_children:
        shell.report.flag(Category.ENVIRONMENT, "Lists the environment's variables.")
    for child in node.named_children:
        name = words.source_of(child).partition("=")[0]
        if child.type == "variable_assignment":
            _assignment(shell, child)
        elif child.type == "variable_name":
            shell.set(name, shell.variables.get(name, frozenset({""})))
        elif name not in ("-a", "-A", "-r"):
            shell.report.flag(Category.ENVIRONMENT, f"Uses `{keyword}` on the environment.")
        if keyword == "export":
            shell.export(name)


def _loop(shell: Shell, node: Node) -> Word:
    """Read the body twice. A variable still changing after that could become anything."""
    variable = node.child_by_field_name("variable")
    listed = node.children_by_field_name("value")
    each = merge(words.arguments(shell, listed)) if listed else shell.get("@")
    body = node.child_by_field_name("body")
    output = FROM_DATA
    for is_last in (False, False, True):
        before = dict(shell.variables)
        shell.report.spend(len(before) // 10)
        with shell.branch():
            if variable:
                shell.set(words.source_of(variable), each)
            for part in node.named_children:
                if part == body or node.type == "while_statement":
                    output = run(shell, part)
                elif not variable:
                    read_condition(shell, part)
        changed = [name for name, word in before.items() if shell.variables[name] != word]
        for name in changed if is_last else []:
            shell.set(name, shell.variables[name] | {OPAQUE})
        if not changed and shell.variables.keys() == before.keys():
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
    name = words.source_of(node.named_children[0])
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
        name = words.source_of(node)
        if name not in shell.variables:
            shell.set(name, frozenset({"0" + DATA}))
    elif kind == "unary_expression" and _FILE_TESTS.fullmatch(words.source_of(node.children[0])):
        for path in merge(words.arguments(shell, node.named_children[1:])):
            shell.files.touch(path, Access.LOOK)
    elif kind.endswith("_expression") or kind in _EXPRESSIONS or kind == "compound_statement":
        # The parser reads `[ a > b ]` as a comparison, and the shell as a redirection.
        if node.children[0].type == "[" and re.search(r"(?<!\\)[<>]", words.source_of(node)):
            raise TooComplex
        for child in node.named_children:
            read_condition(shell, child)
    elif kind != "test_operator":
        words.value(shell, node)


_HANDLERS = {
    "redirected_statement": _redirected,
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
