"""Folds operators and string methods, so that a path built in pieces is judged whole."""

import ast
import re
import string
from collections.abc import Callable

from approvals.policy import patterns
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, NAME, OPAQUE
from approvals.policy.python.engine import containers
from approvals.policy.python.model import paths
from approvals.policy.python.model.kinds import FilePath, Items, Table
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import collection, elements_of, join, order_of, sequence
from approvals.policy.python.model.texts import combinations, concatenate, text_of
from approvals.policy.python.model.values import NOTHING, UNKNOWN, Call, Values, one

_FOLDED_METHODS = expand(
    """lower upper title capitalize casefold swapcase strip lstrip rstrip removeprefix removesuffix
    replace split rsplit splitlines partition rpartition"""
)
_PERCENT_FIELD = re.compile(r"(%(?:\(\w*\))?[-#0 +\d.]*[a-zA-Z%])")
_SMALL_SPEC = re.compile(r"\D*\d{0,2}\D*(\.\d{1,2})?\D*")
NO_SPEC = one("")
_CODECS = ("utf-8", "utf8", "ascii", "latin-1", "ignore", "replace")


def charged(scope: Scope, values: Values) -> Values:
    """Long text costs more steps, which keeps the time of folding bounded too."""
    scope.program.report.spend(sum(1 + len(v) // 200 for v in values if isinstance(v, str)))
    return values


def operate(scope: Scope, operator: ast.operator, left: Values, right: Values) -> Values:
    if left is UNKNOWN and right is UNKNOWN:
        return UNKNOWN
    if not any(isinstance(v, str | FilePath | Items | Table) for v in left | right):
        # Outside an annotation such as `Path | None`, an operand may reach an overloaded operator.
        if not isinstance(operator, ast.BitOr):
            scope.escape(left | right)
        return UNKNOWN
    scope.program.report.spend(len(left) + len(right))
    results = [_operate(scope, operator, *pair) for pair in combinations([left, right])]
    return charged(scope, join(results))


def _operate(scope: Scope, operator: ast.operator, left: object, right: object) -> Values:
    match operator, left, right:
        case (ast.Div(), FilePath() | str(), _) | (ast.Div(), _, FilePath() | str()):
            return one(FilePath(paths.joined(text_of(left), text_of(right))))
        case (ast.Add(), Items(), _) | (ast.Add(), _, Items()):
            first, second = order_of(one(left)), order_of(one(right))
            if first is not None and second is not None and len(first) + len(second) < 100:
                return sequence([*first, *second])
            return collection(join([elements_of(one(left)), elements_of(one(right))]))
        case (ast.Add(), str(), _) | (ast.Add(), _, str()):
            return one(patterns.bounded(text_of(left) + text_of(right)))
        case ast.Mod(), str(template), _:
            return _percent_format(scope, template, right)
        case (ast.Mult(), str(word), count) | (ast.Mult(), count, str(word)):
            if isinstance(count, int) and count * len(word) <= patterns.MAX_PATTERN_LENGTH:
                return one(word * count)
            return one(patterns.summarise([word]))
        case ast.BitOr(), Table(), _:
            merged = Table()
            containers.update(scope, merged, frozenset({left, right}))
            return one(merged)
        case (_, Items(elements), other) | (_, other, Items(elements)):
            return collection(
                elements if isinstance(other, int) else elements | elements_of(one(other))
            )
    scope.escape(frozenset({left, right}))
    return UNKNOWN


def formatted(values: Values, specs: Values, *, quoted: bool = False) -> Values:
    if specs is NO_SPEC and not quoted and set(map(type, values)) == {str}:
        return values
    if values is UNKNOWN and len(specs) == 1 and not text_of(*specs).endswith("c"):
        return one(DATA)
    return frozenset(_format(v, text_of(spec), quoted) for v, spec in combinations([values, specs]))


def _format(value: object, spec: str, quoted: bool) -> str:
    if isinstance(value, str | int) and _SMALL_SPEC.fullmatch(spec[:40]) and len(spec) < 40:
        if quoted and isinstance(value, str):
            value = "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
        try:
            return format(value, spec)
        except (ValueError, OverflowError):
            pass
    return OPAQUE if spec.endswith("c") else text_of(value)


def _percent_format(scope: Scope, template: str, given: object) -> Values:
    queue = list(reversed(order_of(one(given)) or []))
    anything = given.elements if isinstance(given, Items | Table) else one(given)
    parts = []
    for index, piece in enumerate(_PERCENT_FIELD.split(template)):
        if index % 2 == 0 or piece == "%%":
            parts.append(one("%" if index % 2 else piece))
        elif piece[1] == "(":
            parts.append(containers.item(scope, one(given), one(piece[2 : piece.index(")")])))
        else:
            values = queue.pop() if queue else anything
            parts.append(
                formatted(values, one(piece[1:].replace("r", "s")), quoted=piece[-1] == "r")
            )
    scope.program.report.spend(len(parts))
    return concatenate([part or UNKNOWN for part in parts])


def _brace_format(scope: Scope, template: str, call: Call) -> Values:
    try:
        fields = list(string.Formatter().parse(template))
    except ValueError:
        return UNKNOWN
    scope.program.report.spend(len(fields))
    parts, position = [], 0
    for before, field, spec, conversion in fields:
        parts.append(one(before))
        if field is None:
            continue
        if re.search(r"[.\[]", field):
            scope.escape_arguments(call)
            if "__" in field:
                message = "Reaches into the interpreter through a format string."
                scope.flag(Category.DYNAMIC_CODE, message)
            values = UNKNOWN
        elif field.isdecimal() or not field:
            values = call.get(int(field[:9]) if field else position)
            position += 1
        else:
            values = call.get(None, field)
        parts.append(formatted(values or UNKNOWN, one(spec or ""), quoted=conversion == "r"))
    return concatenate(parts)


def call_method(scope: Scope, receiver: str, name: str, call: Call) -> Values:
    scope.program.report.spend(len(receiver) // 20)
    if name in ("startswith", "endswith") and NAME in receiver:
        scope.program.files.check_search(map(text_of, call.get(0) | elements_of(call.get(0))))
    if name == "format":
        return charged(scope, _brace_format(scope, receiver, call))
    if name == "format_map":
        keywords = Call()
        containers.spread_keywords(keywords, call.get(0))
        return charged(scope, _brace_format(scope, receiver, keywords))
    if name == "join":
        return charged(scope, join(_join(receiver, parts) for parts in call.get(0)))
    if name in ("encode", "decode"):
        plain = all(text_of(v).lower() in _CODECS for values in call.everything() for v in values)
        return one(receiver if plain else OPAQUE)
    if name in _FOLDED_METHODS and not call.starred:
        arguments = call.positional + list(call.keywords.values())
        folded = (_fold(receiver, name, choice) for choice in combinations(arguments))
        return charged(scope, join(folded))
    if name in ("zfill", "ljust", "rjust", "center", "expandtabs", "translate"):
        return one(patterns.summarise([receiver, *map(text_of, call.get(1))]))
    return NOTHING


def _fold(receiver: str, name: str, arguments: tuple[object, ...]) -> Values:
    arguments = tuple(a if isinstance(a, int | None) else text_of(a) for a in arguments)
    if name == "replace" and len(arguments) > 1:
        old, new = text_of(arguments[0]), text_of(arguments[1])
        if len(receiver) * len(new) > 50 * patterns.MAX_PATTERN_LENGTH:
            return one(OPAQUE)
        if NAME in receiver and old not in receiver and len(old) > 1:
            # `name.replace(".csv", "_clean.csv")`: the old text is somewhere in the listed name.
            head, _, tail = receiver.rpartition(NAME)
            return one(head + (new + NAME if "/" in new else NAME + new) + tail)
    try:
        result = getattr(receiver, name)(*arguments)
    except (TypeError, ValueError):
        return UNKNOWN
    if isinstance(result, str):
        return one(patterns.bounded(result))
    pieces = [one(piece) for piece in result]
    if patterns.is_known(receiver) or len(pieces) > 1:
        return sequence(pieces)
    return collection(join(pieces))


def _join(separator: str, parts: object) -> Values:
    order = order_of(one(parts))
    if order is not None and len(order) <= patterns.MAX_ALTERNATIVES:
        return concatenate([piece for part in order for piece in (one(separator), part)][1:])
    pieces = list(map(text_of, elements_of(one(parts))))
    if " " in separator or "," in separator or "\n" in separator:
        return frozenset(patterns.bounded(piece + separator + piece) for piece in pieces)
    return one(patterns.summarise([separator, *pieces]))


def fold_path(function: Callable[..., str], scope: Scope, call: Call) -> Values:
    """The rule for a function such as `os.path.join`."""
    parts = list(call.positional)
    if call.starred:
        parts.append(one(patterns.summarise(map(text_of, call.starred))))
    return charged(scope, paths.fold(function, combinations(parts)))
