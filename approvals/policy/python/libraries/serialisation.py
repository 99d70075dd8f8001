"""Pickle, YAML and their like, some of which run code as they load."""

from approvals.policy.findings import Category
from approvals.policy.python.engine import registry
from approvals.policy.python.model.kinds import Named
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import UNKNOWN, Call, Values

registry.ORDINARY.add(
    """pickle.{dump,dumps,HIGHEST_PROTOCOL} joblib.dump
    yaml.{safe_*,dump,dump_all,load,load_all,SafeLoader,CSafeLoader,BaseLoader,YAMLError}"""
)
registry.UNVETTED.add("xmltodict.parse toml.{loads,dumps}")
registry.PROCESS.names.add("joblib.{Parallel,delayed}")
registry.DESERIALISATION.names.add(
    """pickle.{load,loads,Unpickler,_*} _pickle cPickle marshal shelve dill cloudpickle jsonpickle
    joblib.{load,Memory} yaml.{unsafe_load*,full_load*,Loader,UnsafeLoader,FullLoader,CLoader}"""
)
registry.INSTALLED.add("joblib cloudpickle")
registry.DESERIALISATION.attributes.add("Unpickler")
registry.IMPLIED.update(pickle="pickle", joblib="joblib")
registry.REEXPORTED.add("joblib", "joblib")
registry.FILE_CALLS.writes("joblib.dump", position=1)
registry.FILE_FAMILIES.add(r"yaml\..*", None)  # its `dump` takes data, and no path

_SAFE_LOADERS = {Named(f"yaml.{name}") for name in ("SafeLoader", "CSafeLoader", "BaseLoader")}


@registry.CHECKED_CALLS.on("yaml.{load,load_all}")
def _load_yaml(scope: Scope, call: Call) -> Values:
    loaders = call.get(1, "Loader")
    if not loaders or not loaders <= _SAFE_LOADERS:
        message = "Loads YAML without the safe loader, which can run code hidden in it."
        scope.flag(Category.DESERIALISATION, message)
    return UNKNOWN
