"""Expands shell words: quotes, variables, braces, globs and substitutions."""

import itertools
import re

from tree_sitter import Node

from approvals.policy import patterns
from approvals.policy.command_lines.options import EMPTY, Word, merge
from approvals.policy.common.report import TooComplex
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, MAX_ALTERNATIVES, OPAQUE, UNUSED, Glob
from approvals.policy.shell import script
from approvals.policy.shell.parsing import source_of
from approvals.policy.shell.state import Shell, Verbatim

_SUBSTITUTION = re.compile(r"\$[({\[\w]|`")
_BARE = re.compile(r"[\w./,:=+%-]++")
_BARE_COMMAND = re.compile(rf"[\w./-]++(?: ++{_BARE.pattern})*+")
_BARE_PIPELINE = re.compile(rf"{_BARE_COMMAND.pattern}(?: *\| *{_BARE_COMMAND.pattern})+")
_BARE_GLOB = re.compile(r"[\w./-]*\*[\w./*-]*")
_QUOTED_VARIABLE = re.compile(r'"\$[A-Za-z]\w*"', re.ASCII)
_MAX_BARE_BYTES = 500  # so that nested commands are not copied over and over
_ACTIVE = re.compile(r"[\s{*?\[]")  # splits a word, or makes it a glob
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\\n])')
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}|\{\w+\.\.\w+\}")
_VARIABLE = re.compile(r"\s*\$(\w+|[@*#?$!])")
_EXPANSION = re.compile(r"\$\{(#?)(\w+|[@*#?])(\[(?:[@*]|\d+|\$?\w+)\])?(.*)\}", re.DOTALL)
# Arithmetic evaluates a variable's text, and a subscript in that text can hold a command.
_COMMAND_IN_SUBSCRIPT = re.compile(r"\w\[[^\]]{0,200}(\$\(|`)")
# Stand-ins for quoted characters, so that only unquoted ones act as globs, braces or spaces.
_SPECIAL = "*?[]{}, \t\n"
_STAND_INS = "".join(chr(0xFDE0 + index) for index in range(len(_SPECIAL)))
_PROTECT = str.maketrans(_SPECIAL, _STAND_INS)
_RESTORE = str.maketrans(_STAND_INS, _SPECIAL)
_HAS_SPECIAL = re.compile(f"[{re.escape(_SPECIAL)}]")  # searching is far faster than translating
_HAS_STAND_IN = re.compile(f"[{_STAND_INS}]")


def arguments(shell: Shell, nodes: list[Node]) -> list[Word]:
    """The words that a command receives."""
    found: list[Word] = []
    end = -1
    for node in nodes:
        if node.start_byte == end:
            raise TooComplex  # bash would see one word
        end = node.end_byte
        text = source_of(node)
        if _BARE.fullmatch(text):
            found.append(frozenset((text,)))
            continue
        if known := _simple_word(shell, text):
            found.append(known)
            continue
        expanded = _expand(shell, node)
        if _is_verbatim(node, text):
            found.append(Verbatim(map(_restored, expanded)))
            continue
        if expanded and not any(map(_ACTIVE.search, expanded)):
            found.append(frozenset(map(_restored, expanded)))
            continue
        split = [_split(pattern) for pattern in sorted(expanded)]
        for column in itertools.zip_longest(*split):
            texts = [patterns.from_glob(text) for text in column if text is not None]
            for text in column:
                if text is not None and text not in texts:
                    _note_glob(shell, text)
            found.append(frozenset(map(_restored, texts)))
    shell.report.spend(sum(map(len, found)))
    return found


def _simple_word(shell: Shell, text: str) -> Word:
    """`"$name"` and `data/*.csv`, which need no walk through the tree. Otherwise empty."""
    if _QUOTED_VARIABLE.fullmatch(text):
        word = shell.variables.get(text[2:-1], EMPTY)
        return (
            frozenset([*word]) if len(word) == 1 and not _HAS_STAND_IN.search(min(word)) else EMPTY
        )
    if _BARE_GLOB.fullmatch(text):
        return frozenset((_note_glob(shell, text),))
    return EMPTY


def _note_glob(shell: Shell, text: str) -> str:
    pattern, plain = _restored(patterns.from_glob(text)), _restored(text)
    shell.files.note_existing(pattern)
    # A quoted `*` beside an unquoted one cannot be told from it once the quotes are gone.
    is_exact = plain == text or patterns.from_glob(plain) == pattern
    shell.files.note_origin(pattern, Glob(plain) if is_exact else None)
    return pattern


def _is_verbatim(node: Node, text: str) -> bool:
    if node.type == "string":
        # A backslash before a newline joins the lines, which the expansion here does not do.
        is_constant = {child.type for child in node.named_children} <= {"string_content"}
        return is_constant and "\\\n" not in text and not _HAS_STAND_IN.search(text)
    return node.type == "raw_string" and not _HAS_STAND_IN.search(text)


def bare_arguments(shell: Shell, command: Node) -> list[Word]:
    """The words of a command that has nothing to expand, as most do. Otherwise empty."""
    if command.end_byte - command.start_byte > _MAX_BARE_BYTES:
        return []
    text = source_of(command)
    if not _BARE_COMMAND.fullmatch(text):
        return []
    found = [frozenset((word,)) for word in text.split()]
    shell.report.spend(len(found))
    return found


def bare_pipeline(pipeline: Node) -> list[list[Word]]:
    """The words of each command, if none has anything to expand. Otherwise empty."""
    if pipeline.end_byte - pipeline.start_byte > _MAX_BARE_BYTES:
        return []
    text = source_of(pipeline)
    if not _BARE_PIPELINE.fullmatch(text):
        return []
    if any(part.type != "command" for part in pipeline.named_children):
        return []
    return [[frozenset((word,)) for word in part.split()] for part in text.split("|")]


def value(shell: Shell, node: Node) -> Word:
    """The right side of an assignment, which is neither split nor globbed."""
    if node.type == "array":
        return merge(arguments(shell, node.named_children)) or frozenset({""})
    return frozenset(map(_restored, _expand(shell, node)))


def check_unparsed(text: str) -> None:
    """Text that the parser took as literal must not hold anything that bash would expand."""
    if ("$" in text or "`" in text) and _SUBSTITUTION.search(_ESCAPE.sub("", text)):
        raise TooComplex


def _protected(text: str) -> str:
    return text.translate(_PROTECT) if _HAS_SPECIAL.search(text) else text


def _restored(text: str) -> str:
    return text.translate(_RESTORE) if _HAS_STAND_IN.search(text) else text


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
    kind = node.type
    if kind == "string":
        return _string(shell, node)
    if kind in ("concatenation", "command_name"):
        return _concatenate(shell, [_expand(shell, child) for child in node.children])
    text = source_of(node)
    match kind:
        case "word" | "number" | "regex" | "extglob_pattern" | "brace_expression" | "==" | "$":
            check_unparsed(text)
            return frozenset({_ESCAPE.sub(lambda match: _protected(match[1]), text)})
        case "raw_string":
            return _quoted(shell, text[1:-1])
        case "ansi_c_string":
            plain = text[2:-1].replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r")
            return _quoted(shell, OPAQUE if "\\" in plain else plain)
        case "simple_expansion" if _VARIABLE.fullmatch(text):
            before, _, name = text.partition("$")
            return frozenset([before + pattern for pattern in shell.get(name)])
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
    if "[" in text and _COMMAND_IN_SUBSCRIPT.search(text):
        shell.report.flag(Category.DYNAMIC_CODE, "Holds a command that arithmetic could run.")
    return frozenset({_protected(text)})


def _string(shell: Shell, node: Node) -> Word:
    """The parser leaves some literal text out of a string's children, so take it from between."""
    source = node.text or b""
    parts, position = [], source.index(b'"') + 1
    expansions = [child for child in node.named_children if child.type != "string_content"]
    for child in [*expansions, None]:
        end = child.start_byte - node.start_byte if child else len(source) - 1
        if position < end:
            between = patterns.literal(source[position:end].decode())
            check_unparsed(between)
            plain = _ESCAPE_IN_QUOTES.sub(r"\1", between) if "\\" in between else between
            parts.append(_quoted(shell, plain))
        if child:
            parts.append(frozenset(map(_protected, _expand(shell, child))))
            position = child.end_byte - node.start_byte
    return _concatenate(shell, parts)


def read_expansions(shell: Shell, body: Node) -> None:
    """The variables and commands inside a here-document."""
    source, position = body.text or b"", 0
    for child in body.named_children:
        if child.type != "heredoc_content":
            check_unparsed(source[position : child.start_byte - body.start_byte].decode())
            shell.report.line = child.start_point[0] + 1
            _expand(shell, child)
            position = child.end_byte - body.start_byte
    check_unparsed(source[position:].decode())


def _concatenate(shell: Shell, parts: list[Word]) -> Word:
    if set(map(len, parts)) <= {1}:
        text = patterns.bounded("".join(itertools.chain(*parts)))
        shell.report.spend(len(text) // 50)
        return frozenset({text})
    joined = frozenset({""})
    for part in parts:
        joined = merge([frozenset(patterns.bounded(a + b) for a in joined for b in part)])
        shell.report.spend(sum(map(len, joined)) // 50)
    return joined


def _expansion(shell: Shell, node: Node, text: str) -> Word:
    if re.fullmatch(r"\$\{!\w+[*@]?\}", text):
        shell.report.flag(Category.ENVIRONMENT, "Reads a variable chosen at run time.")
        return frozenset({UNUSED})
    if re.fullmatch(r"\$\{!\w+\[[*@]\]\}", text):  # an array's keys, which are not followed
        return frozenset({OPAQUE})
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
