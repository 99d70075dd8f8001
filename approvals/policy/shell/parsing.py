"""Parses shell with tree-sitter, and guards the places where it and bash disagree."""

import re
from collections.abc import Iterator
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from approvals.policy import patterns
from approvals.policy.common.report import Report
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category, Lack, Missing

MAX_SCRIPT_CHARACTERS = 300_000
MAX_HERE_DOCUMENTS = 8

_BASH = Language(tree_sitter_bash.language())
# Bash sees one word in each of these, and the parser sees two, or a comment.
_SPLIT_WORD = re.compile(r"[^\s\\]\\\n\S|\\[ \t]#")
_ENDED_BY_A_NEWLINE = expand(
    """command concatenation declaration_command file_redirect herestring_redirect
    redirected_statement unset_command variable_assignment variable_assignments"""
)
_NEWLINE = re.compile(rb"(?:[ \t]|\\\n)*+\n")
# Plain words and whole strings on the first line of code, then a `)` or a quote that nothing pairs.
_PLAIN_START = re.compile(
    r"""(?:[ \t]*+(?:\#.*)?\n)*+
    (?:(?!\bcase\b)[^\n()'"`$<\#\\] | \\. | '[^']*+' | "(?:[^"`$\\]|\\[\s\S])*+")*+
    (\) | '(?=[^']*+\Z) | "(?=[^"]*+\Z))""",
    re.VERBOSE,
)
_MAX_REPAIRS = 4
# tree-sitter-bash 0.25.1 gives such a character to C's `isdigit`, which can crash the process.
_CRASHES_THE_PARSER = re.compile(r"\{[0-9]*+(?:\.\.[0-9]*+)?[^\x00-\xff]")


def parse(report: Report, code: str) -> Node | None:
    """None, with a finding, for a script that may not have been read as bash would read it."""
    if len(code) > MAX_SCRIPT_CHARACTERS or code.count("<<") > MAX_HERE_DOCUMENTS:
        report.flag(Category.UNRECOGNISED, "Is too large a shell script to analyse.")
        return None
    if brace := _CRASHES_THE_PARSER.search(code):
        report.line = code.count("\n", 0, brace.start()) + 1
        report.flag(Category.UNRECOGNISED, "Has shell syntax that could not be read.")
        return None
    source = code.encode()
    for _ in range(_MAX_REPAIRS):
        root = Parser(_BASH).parse(source).root_node
        ends = sorted(set(_missed_line_ends(root, source)))
        if not ends:
            if not root.has_error and not ("\\" in code and _SPLIT_WORD.search(code)):
                return root
            break
        source = b";".join(source[a:b] for a, b in pairwise([0, *ends, len(source)]))
    report.line = _first_error(root).start_point[0] + 1
    with report.for_want_of(_unmatched_at_the_start(code)):
        report.flag(Category.UNRECOGNISED, "Has shell syntax that could not be read.")
    return None


def _unmatched_at_the_start(code: str) -> Lack | None:
    """The parser fails on some valid scripts. This is a mistake that bash stops at, unstarted."""
    mark = _PLAIN_START.match(code)
    return Lack(Missing.PAIR, mark[1]) if mark else None


def source_of(node: Node) -> str:
    text = (node.text or b"").decode()
    return text if text.isascii() else patterns.literal(text)


def _missed_line_ends(node: Node, source: bytes) -> Iterator[int]:
    """After some pipelines, the parser takes the next line for more arguments.

    A semicolon at each of these offsets puts that right, and means the same to bash.
    """
    children = node.children
    if node.type in _ENDED_BY_A_NEWLINE:
        for child, following in pairwise(children):
            ends_line = following.type == "comment" or _NEWLINE.match(source, child.end_byte)
            if ends_line and child.type != "comment":
                yield child.end_byte
    for child in children:
        if source.find(b"\n", child.start_byte, child.end_byte) >= 0:
            yield from _missed_line_ends(child, source)


def _first_error(node: Node) -> Node:
    while not node.is_error and (inner := [c for c in node.children if c.has_error]):
        node = inner[0]
    return node
