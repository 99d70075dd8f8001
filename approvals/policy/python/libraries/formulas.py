"""statsmodels and patsy, which run formulas as Python."""

from approvals.policy.findings import Category
from approvals.policy.python.engine import embedded, registry
from approvals.policy.python.model.kinds import Table
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import Call, Values

registry.LIBRARIES.add("statsmodels")
registry.ORDINARY.add("patsy.{dmatrix,dmatrices,build_design_matrices,PatsyError,contrasts}")
registry.ORDINARY.add("patsy.{Treatment,Sum,Poly,Diff,Helmert,bs,cr,cc,center,standardize}")
registry.ORDINARY.add("statsmodels.compat{,.python}.{lzip,lrange}")
registry.INSTALLED.add("patsy formulaic interface_meta wrapt")
registry.CLOSED.add(
    "statsmodels.{compat,conftest,test,api.test,datasets.utils,graphics.functional.Pool}"
)
registry.NETWORK.attributes.add("get_rdataset webuse check_internet")
registry.PROCESS.names.add("statsmodels.{api.tsa,tsa,tsa.api}.x13* statsmodels.tools.web")
registry.PROCESS.attributes.add("webdoc")
registry.DELETION.attributes.add("clear_data_home")
registry.DESERIALISATION.names.add("statsmodels.{api.load,iolib.smpickle}")
registry.DESERIALISATION.attributes.add("load_pickle")
registry.FILE_METHODS.writes("save_pickle", position=1)


def _formula(scope: Scope, call: Call) -> None:
    _check(scope, call.get(0, "formula", "formula_like", "model_formula"))
    _check_keywords(scope, call)
    # Some models take more formulas by position, in a dictionary.
    for values in call.positional[1:2]:
        for table in values:
            if isinstance(table, Table):
                _check(scope, frozenset(v for v in table.elements if isinstance(v, str)))


registry.CHECKED_FAMILIES.add(
    r"statsmodels\.(api\.)?formula\..*|statsmodels\..*\.MICE|patsy\.dmatri\w+|.*\.from_formula",
    _formula,
)
registry.METHODS.add("from_formula", _formula)


@registry.METHODS.on("set_imputer")
def _set_imputer(scope: Scope, call: Call) -> None:
    _check(scope, call.get(1, "formula"))


@registry.METHODS.on("fit")
def _check_keywords(scope: Scope, call: Call) -> None:
    for name, values in call.keywords.items():
        if "formula" in name:
            for value in values:
                _check(scope, value.elements if isinstance(value, Table) else frozenset({value}))


def _check(scope: Scope, formulas: Values) -> None:
    embedded.check_expression(scope, formulas, is_formula=True)


@registry.FAMILIES.on(r"statsmodels\..*Results\w*\.load")
def _load(scope: Scope, call: Call) -> None:
    message = "Loads a saved model, which can run code hidden in the file."
    scope.flag(Category.DESERIALISATION, message)
