"""Expands shell words: quotes, variables, braces, globs and substitutions."""

import itertools
import re

from tree_sitter import Node

from approvals.policy import patterns
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, MAX_ALTERNATIVES, OPAQUE, UNUSED
from approvals.policy.report import TooComplex
from approvals.policy.shell import script
from approvals.policy.shell.state import Shell, Word, merge

_SUBSTITUTION = re.compile(r"\$[({\[\w]|`")
_BARE = re.compile(r"[\w./,:=+%-]+")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\\n])')
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}|\{\w+\.\.\w+\}")
_EXPANSION = re.compile(r"\$\{(#?)(\w+|[@*#?])(\[(?:[@*]|\d+|\$?\w+)\])?(.*)\}", re.DOTALL)
# Arithmetic evaluates a variable's text, and a subscript in that text can hold a command.
_COMMAND_IN_SUBSCRIPT = re.compile(r"\w\[[^\]]{0,200}(\$\(|`)")
# Stand-ins for quoted characters, so that only unquoted ones act as globs, braces or spaces.
_SPECIAL = "*?[]{}, \t\n"
_STAND_INS = "".join(chr(0xFDE0 + index) for index in range(len(_SPECIAL)))
_PROTECT = str.maketrans(_SPECIAL, _STAND_INS)
_RESTORE = str.maketrans(_STAND_INS, _SPECIAL)


def source_of(node: Node) -> str:
    return patterns.literal((node.text or b"").decode())


def arguments(shell: Shell, nodes: list[Node]) -> list[Word]:
    """The words that a command receives."""
    if any(a.end_byte == b.start_byte for a, b in itertools.pairwise(nodes)):
        raise TooComplex  # bash would see one word
    found: list[Word] = []
    for node in nodes:
        text = source_of(node)
        if _BARE.fullmatch(text):
            found.append(frozenset({text}))
            continue
        split = [_split(pattern) for pattern in sorted(_expand(shell, node))]
        for column in itertools.zip_longest(*split):
            texts = [patterns.from_glob(text) for text in column if text is not None]
            shell.files.note_existing(
                text.translate(_RESTORE) for text in texts if text not in column
            )
            found.append(frozenset(text.translate(_RESTORE) for text in texts))
    shell.report.spend(sum(map(len, found)))
    return found


def value(shell: Shell, node: Node) -> Word:
    """The right side of an assignment, which is neither split nor globbed."""
    if node.type == "array":
        return merge(arguments(shell, node.named_children)) or frozenset({""})
    return frozenset(text.translate(_RESTORE) for text in _expand(shell, node))


def check_unparsed(text: str) -> None:
    """Text that the parser took as literal must not hold anything that bash would expand."""
    if _SUBSTITUTION.search(_ESCAPE.sub("", text)):
        raise TooComplex


def _split(pattern: str) -> list[str]:
    words, pending = [], pattern.split()[::-1]
    while pending:
        word = pending.pop()
        if braces := _BRACES.search(word):
            choices = braces[1].split(",") if braces[1] else ["0" + DATA]
            pending += [word[: braces.start()] + c + word[braces.end() :] for c in choices[::-1]]
        else:
            words.append(word)
        if len(words) + len(pending) > 10 * MAX_ALTERNATIVES:
            raise TooComplex
    return words or [""]


def _expand(shell: Shell, node: Node) -> Word:
    shell.report.spend(2)
    text = source_of(node) if node.type not in ("concatenation", "command_name") else ""
    match node.type:
        case "word" | "number" | "regex" | "extglob_pattern" | "brace_expression" | "==" | "$":
            check_unparsed(text)
            return frozenset({_ESCAPE.sub(lambda match: match[1].translate(_PROTECT), text)})
        case "raw_string":
            return _quoted(shell, text[1:-1])
        case "ansi_c_string":
            plain = text[2:-1].replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r")
            return _quoted(shell, OPAQUE if "\\" in plain else plain)
        case "string":
            return _string(shell, node)
        case "concatenation" | "command_name":
            return _concatenate(shell, [_expand(shell, child) for child in node.children])
        case "simple_expansion" if re.fullmatch(r"\s*\$(\w+|[@*#?$!])", text):
            before, _, name = text.partition("$")
            return frozenset(before + pattern for pattern in shell.get(name))
        case "expansion":
            return _expansion(shell, node, text.strip())
        case "command_substitution" | "process_substitution":
            return _substitution(shell, node, text)
        case "arithmetic_expansion":
            script.read_condition(shell, node)
            return frozenset({"0" + DATA})
    raise TooComplex


def _substitution(shell: Shell, node: Node, text: str) -> Word:
    # Between backquotes, a backslash can start a nested command that the parser does not see.
    if text.lstrip().startswith("`") and "\\" in text:
        raise TooComplex
    with shell.subshell():
        output = script.run_all(shell, node.named_children)
    return output if node.type == "command_substitution" else frozenset({"/dev/stdin"})


def _quoted(shell: Shell, text: str) -> Word:
    if _COMMAND_IN_SUBSCRIPT.search(text):
        shell.report.flag(Category.DYNAMIC_CODE, "Holds a command that arithmetic could run.")
    return frozenset({text.translate(_PROTECT)})


def _string(shell: Shell, node: Node) -> Word:
    """The parser leaves some literal text out of a string's children, so take it from between."""
    source = node.text or b""
    parts, position = [], source.index(b'"') + 1
    expansions = [child for child in node.named_children if child.type != "string_content"]
    for child in [*expansions, None]:
        end = child.start_byte - node.start_byte if child else len(source) - 1
        between = patterns.literal(source[position:end].decode())
        check_unparsed(between)
        parts.append(_quoted(shell, _ESCAPE_IN_QUOTES.sub(r"\1", between)))
        if child:
            parts.append(frozenset(text.translate(_PROTECT) for text in _expand(shell, child)))
            position = child.end_byte - node.start_byte
    return _concatenate(shell, parts)


def _concatenate(shell: Shell, parts: list[Word]) -> Word:
    joined = frozenset({""})
    for part in parts:
        joined = merge([frozenset(patterns.bounded(a + b) for a in joined for b in part)])
        shell.report.spend(sum(map(len, joined)) // 50)
    return joined


def _expansion(shell: Shell, node: Node, text: str) -> Word:
    if re.fullmatch(r"\$\{!\w+[*@]?\}", text):
        shell.report.flag(Category.ENVIRONMENT, "Reads a variable chosen at run time.")
        return frozenset({UNUSED})
    parsed = _EXPANSION.fullmatch(text)
    if parsed is None:
        raise TooComplex
    is_length, name, _, operation = parsed.groups()
    word = shell.get(name)
    if is_length or not operation:
        return frozenset({"0" + DATA}) if is_length and not operation else word
    if default := re.fullmatch(r":?([-=?+])(.*)", operation, re.DOTALL):
        operands = [child for child in node.named_children[1:] if child.type != "subscript"]
        fallback = _concatenate(shell, [_expand(shell, child) for child in operands])
        if default[1] == "=":
            shell.assign(name, word | fallback)
        return word if default[1] == "?" else word | fallback
    check_unparsed(operation)
    if operation.startswith("@"):  # `${a@P}` runs the commands in a variable's text
        raise TooComplex
    return frozenset(_edit(pattern, operation) for pattern in word)


def _edit(pattern: str, operation: str) -> str:
    """The few string operations that scripts use to name one file after another."""
    if UNUSED in pattern or operation in (",,", "^^", "^"):
        return pattern.lower() if operation == ",," else pattern
    if operation in ("%.*", "%%.*"):
        return pattern.rpartition(".")[0] or pattern
    if operation == "##*/":
        return pattern.rpartition("/")[2]
    if operation == "##*.":
        return pattern.rpartition(".")[2]
    if edge := re.fullmatch(r"([%#])\1?([\w./-]+)", operation):
        return pattern.removesuffix(edge[2]) if edge[1] == "%" else pattern.removeprefix(edge[2])
    if swap := re.fullmatch(r"/(/?)([\w. -]+)/([\w.-]*)", operation):
        return patterns.bounded(pattern.replace(swap[2], swap[3], -1 if swap[1] else 1))
    return OPAQUE
