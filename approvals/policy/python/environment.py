"""`os.environ["MPLBACKEND"] = "Agg"` and its like: the one ordinary use of the environment."""

import ast

from approvals.policy import settings
from approvals.policy.python import attributes, expressions
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import Named, Values, one, text_of

_OS = one(Named("os", is_module=True))


def is_environ(scope: Scope, node: ast.expr) -> bool:
    if type(node) is not ast.Attribute or node.attr != "environ":
        return False
    return isinstance(node.value, ast.Name) and scope.lookup(node.value.id) == _OS


def set_variable(scope: Scope, key: ast.expr, values: Values) -> None:
    names = expressions.evaluate(scope, key)
    scope.program.checks += 1
    scope.program.report.spend(len(names) * len(values))
    if not all(settings.is_harmless(text_of(n), text_of(v)) for n in names for v in values):
        attributes.named(scope, "os.environ")
