"""statsmodels, patsy and SymPy, which run formulas as Python."""

from approvals.policy.findings import Category
from approvals.policy.patterns import OPAQUE
from approvals.policy.python.engine import embedded, registry
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import Call

registry.LIBRARIES.add("statsmodels patsy")
registry.NETWORK.names.add(
    """statsmodels.{api.datasets,datasets,datasets.utils}.{get_rdataset,webuse,check_internet}
    statsmodels.api.webuse"""
)
registry.PROCESS.names.add("statsmodels.{api.tsa,tsa}.x13*")
registry.DESERIALISATION.names.add(
    "statsmodels.{api.load,api.load_pickle,iolib.smpickle,iolib.load_pickle}"
)
registry.DESERIALISATION.attributes.add("load_pickle")

registry.LIBRARIES.add("sympy mpmath")
registry.CLOSED.add("sympy.{utilities,testing,printing,external,interactive}")
registry.PROCESS.names.add("sympy.preview")

_PARSERS = r"sympy\..*\b(sympify|parse_expr|S)"


@registry.CHECKED_FAMILIES.on(
    r"statsmodels\.(api\.)?formula\..*|patsy\.\w*dmatri\w+|.*\.from_formula"
)
def _formula(scope: Scope, call: Call) -> None:
    embedded.check_expression(scope, call.get(0, "formula", "formula_like"), is_formula=True)


@registry.METHODS.on("from_formula")
def _from_formula(scope: Scope, call: Call) -> None:
    embedded.check_expression(scope, call.get(0, "formula"), is_formula=True)


@registry.METHODS.on("fit")
def _fit(scope: Scope, call: Call) -> None:
    if "formula" in call.keywords:
        embedded.check_expression(scope, call.keywords["formula"], is_formula=True)


@registry.FAMILIES.on(r"statsmodels\..*Results(Wrapper)?\.load")
def _load(scope: Scope, call: Call) -> None:
    message = "Loads a saved model, which can run code hidden in the file."
    scope.flag(Category.DESERIALISATION, message)


@registry.CHECKED_FAMILIES.on(_PARSERS)
def _parse(scope: Scope, call: Call) -> None:
    embedded.check_expression(scope, call.get(0))


@registry.FAMILIES.on(rf"(?!{_PARSERS}\Z)sympy(\..*)?")
def _may_parse(scope: Scope, call: Call) -> None:
    given = (v for values in call.positional for v in values if isinstance(v, str))
    embedded.check_expression(scope, frozenset(v for v in given if "(" in v or OPAQUE in v))
