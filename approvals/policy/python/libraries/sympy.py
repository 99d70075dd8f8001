"""SymPy, which runs any text that it is given for an expression as Python."""

import builtins
import re
import unicodedata

from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE, UNUSED
from approvals.policy.python.engine import embedded, names, registry
from approvals.policy.python.model.kinds import Named
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import join
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import Call

registry.LIBRARIES.add("sympy mpmath")
registry.CLOSED.add("sympy.{utilities,testing,printing,external,interactive,parsing,conftest}")
registry.CLOSED.add(
    "sympy.{test,doctest,init_session,interactive_traversal} mpmath.{runtests,doctests}"
)
registry.CLOSED.add("sympy.core.{add,operations}.attrgetter")
registry.ORDINARY.add(
    """sympy.utilities.{iterables,lambdify.lambdify,lambdify.implemented_function}
    sympy.printing.{latex,pretty,pprint,str,sstr,mathml,ccode,pycode}
    sympy.interactive.init_printing sympy.parsing.{parse_expr,latex.parse_latex}
    sympy.{re,trace,abc}
    sympy.parsing.sympy_parser.{parse_expr,standard_transformations,implicit_*,convert_*,T}
    sympy.parsing.sympy_parser.{split_symbols,function_exponentiation,rationalize}"""
)
registry.PROCESS.names.add("sympy{,.printing}.{preview,print_gtk} sympy.utilities.autowrap")
registry.UNSEEN_CODE.attributes.add("exec_ eval_expr experimental_lambdify")

_PARSERS = r"sympy\..*\b(sympify|parse_expr|S|kernS)"
_METHODS = "subs xreplace evalf integrate limit series coeff equals"
_WORD = re.compile(r"(\.\s*)?([^\W\d]\w*)")
_QUOTED_NAME = re.compile(r"""(['"])[\w ,./+-]*\1""")
_ARITHMETIC = expand("abs min max pow round sum divmod len all any")
# The parser has Python's own functions in scope, but not its classes.
_BUILTINS = {name for name, value in vars(builtins).items() if type(value) is type(len)}
_RUN_TEXT = (_BUILTINS - _ARITHMETIC) | expand("sympify parse_expr lambdify")


@registry.MENTIONS.on(r"sympy(\..*)?")
def _note(scope: Scope) -> None:
    scope.program.seen.add("sympy")


@registry.CHECKED_FAMILIES.on(_PARSERS)
def _parse(scope: Scope, call: Call) -> None:
    scope.program.checks += 1
    for source in embedded.leaves(scope, call.get(0, "a", "s")):
        if not isinstance(source, int | Named | None):
            _check(scope, text_of(source))


@registry.FAMILIES.on(rf"(?!{_PARSERS}\Z)sympy(\..*)?|mpmath(\.mp)?\.identify")
def _may_parse(scope: Scope, call: Call) -> None:
    """Text with no brackets calls nothing. A plot's title and labels are only text."""
    named = (v for name, v in call.keywords.items() if not re.search("title|label", name))
    for source in embedded.leaves(scope, join([*call.positional, call.starred, *named])):
        if isinstance(source, str) and ("(" in source or OPAQUE in source):
            scope.program.checks += 1
            _check(scope, source)


@registry.METHODS.on(_METHODS)
def _method_may_parse(scope: Scope, call: Call) -> None:
    if "sympy" in scope.program.seen:
        _may_parse(scope, call)


def _check(scope: Scope, text: str) -> None:
    """SymPy's syntax is looser than Python's, as in `2x`, so this goes by the words alone."""
    scope.program.report.spend(len(text) // 4)
    if UNUSED in text:
        return
    if OPAQUE in text or (DATA in text and not text.strip(f"{DATA} \n()")):
        scope.flag(Category.DYNAMIC_CODE, "Evaluates text that is only known at run time.")
    elif not _is_mathematics(unicodedata.normalize("NFKC", text)):
        scope.flag(Category.DYNAMIC_CODE, "Has SymPy evaluate text that is more than mathematics.")


def _is_mathematics(text: str) -> bool:
    if "__" in text or re.search(r"""['"\\#]""", _QUOTED_NAME.sub("", text)):
        return False
    for dot, word in _WORD.findall(text):
        if dot and word in names.WATCHED_METHODS and word not in _METHODS.split():
            return False
        if word in _RUN_TEXT or names.risk_of(f"sympy.{word}", frozenset()):
            return False
    return True
