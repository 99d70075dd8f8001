"""Jinja templates. One can run any Python, so only those that plainly fill in values pass."""

import re

from approvals.policy import patterns
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.python.engine import names, registry
from approvals.policy.python.model.kinds import Sealed
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import Call, Values, one

registry.ORDINARY.add("jinja2.{Template,Environment} markupsafe.{escape,Markup}")
registry.UNSEEN_CODE.names.add("jinja2 jinja2.{Template,Environment}.*")
registry.INSTALLED.add("jinja2 markupsafe")
registry.INTERNALS.attributes.add(
    """from_string get_template select_template get_or_select_template compile_expression
    template_class searchpath add_extension from_code"""
)
registry.IMPLIED.update(jinja2="jinja2")
registry.REEXPORTED.add("jinja2", "jinja2")

_TEMPLATE = Sealed("a Jinja template", frozenset({"render"}))
_ENVIRONMENT = Sealed("a Jinja environment", frozenset({"from_string"}), "jinja")
# Other options change the syntax, or load templates and extensions.
_OPTIONS = expand("source autoescape trim_blocks lstrip_blocks keep_trailing_newline")

_OPENING = re.compile(r"\{[{%#]")
_STRING = r"""(?:"[^"\\]*+"|'[^'\\]*+')"""
# Braces and backslashes appear nowhere else, so a tag ends here where it ends for Jinja.
_INSIDE = rf"""((?:{_STRING}|%(?!\}})|[\w\s.,:|()\[\]<>=!+*/~-])*+)"""
_TAG = re.compile(rf"\{{\{{{_INSIDE}\}}\}}|\{{%{_INSIDE}%\}}|\{{#.*?#\}}", re.ASCII | re.DOTALL)
_TOKEN = re.compile(rf"{_STRING}|\w+|\S")
_NUMBER_FORMAT = re.compile(r"""['"][^{}]*\{:[^{}]*\}[^{}]*['"]""")
_KEY = re.compile(r"""[\d:-]+|(['"])([^'"]*)\1""")
_VALUE_END = re.compile(r"""[\w)\]'"]$""")
_PADDING = [""] * 4

_STATEMENTS = expand("for endfor if elif else endif set")
_OPERATORS = expand("in if else and or")
# Others, such as `attr`, `map` and `sort`, look up an attribute by a name that may be computed.
_FILTERS = expand(
    """abs capitalize count d default e escape first float format indent int last length list lower
    replace round safe string title tojson trim truncate upper"""
)
_METHODS = expand("items keys values iterrows itertuples strftime upper lower title")


@registry.CHECKED_CALLS.on("jinja2.Environment")
def _make_environment(scope: Scope, call: Call) -> Values:
    if call.positional or not _has_plain_options(call):
        _flag(scope)
    scope.escape_arguments(call)
    return one(_ENVIRONMENT)


def _make_template(scope: Scope, call: Call) -> Values:
    sources = [text_of(source) for source in call.get(0, "source")]
    scope.program.checks += 1
    scope.program.report.spend(sum(map(len, sources)) // 4)
    if len(call.positional) > 1 or not _has_plain_options(call) or not all(map(_is_plain, sources)):
        _flag(scope)
    scope.escape_arguments(call)
    return one(_TEMPLATE)


def _flag(scope: Scope) -> None:
    scope.flag(Category.DYNAMIC_CODE, "Uses a Jinja template that may do more than fill in values.")


def _has_plain_options(call: Call) -> bool:
    return not call.starred and not call.double_starred and call.keywords.keys() <= _OPTIONS


def _is_plain(source: str) -> bool:
    if not patterns.is_known(source):
        return source == patterns.UNUSED
    position = 0
    while opening := _OPENING.search(source, position):
        if (tag := _TAG.match(source, opening.start())) is None:
            return False
        tokens = _TOKEN.findall((tag[1] or tag[2] or "").strip("-+"))
        if opening[0] == "{%":
            if _STATEMENTS.isdisjoint(tokens[:1]):
                return False
            del tokens[0]
        padded = [*_PADDING, *tokens, *_PADDING]
        for index, token in enumerate(tokens, start=len(_PADDING)):
            before, after = padded[index - 4 : index], padded[index + 1 : index + 5]
            if not _is_plain_token(before, token, after):
                return False
        position = tag.end()
    return True


def _is_plain_token(before: list[str], token: str, after: list[str]) -> bool:
    if token == ".":
        return _is_plain_attribute(after[0])
    if token == "|":
        if after[0] == "join":  # its second argument names an attribute
            return after[1] != "(" or after[3] == ")"
        return after[0] in _FILTERS
    # Jinja takes `in` for a name unless a value comes before it: `{{ in(x) }}` is a call.
    follows_operator = before[-1] in _OPERATORS and _ends_a_value(before[-2])
    if token not in ("(", "[") or follows_operator or not _VALUE_END.search(before[-1]):
        return True
    return _is_plain_call(*before) if token == "(" else _is_plain_key(after)


def _ends_a_value(token: str) -> bool:
    return bool(_VALUE_END.search(token)) and token not in {*_OPERATORS, "not", "is"}


def _is_plain_call(earlier: str, owner: str, mark: str, name: str) -> bool:
    if mark == "." and name == "format":  # its fields can look up attributes
        return bool(_NUMBER_FORMAT.fullmatch(owner)) and not earlier.endswith(("'", '"'))
    return mark == "|" or (mark == "." and name in _METHODS)


def _is_plain_key(after: list[str]) -> bool:
    """A key that is missing is tried as an attribute, so it has to be spelt out."""
    if "]" not in after:
        return False
    key = _KEY.fullmatch("".join(after[: after.index("]")]))
    return key is not None and _is_plain_attribute(key[2] or "")


def _is_plain_attribute(name: str) -> bool:
    is_watched = name in names.WATCHED_METHODS or names.risk_of_attribute(name)
    return not is_watched and not name.startswith("_")


registry.CHECKED_CALLS.add("jinja2.Template", _make_template)
registry.OBJECTS.add("jinja", lambda scope, environment, name, call: _make_template(scope, call))
