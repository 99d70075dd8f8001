"""Pickle, YAML and their like, some of which run code as they load."""

from functools import partial

from approvals.policy.common.files import Access
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.python.engine import file_calls, lazy, registry
from approvals.policy.python.model.kinds import Named, Partial
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import UNKNOWN, Call, Values, one

registry.ORDINARY.add(
    """pickle.{dump,dumps,HIGHEST_PROTOCOL} joblib.{dump,Parallel,delayed}
    yaml.{safe_*,dump,dump_all,load,load_all,SafeLoader,CSafeLoader,BaseLoader,YAMLError}"""
)
registry.UNVETTED.add("xmltodict.parse toml.{loads,dumps}")
registry.CLOSED.add("joblib.{Parallel,delayed}.*")
registry.DESERIALISATION.names.add(
    """pickle.{loads,Unpickler,_*} _pickle cPickle marshal shelve dill cloudpickle jsonpickle
    joblib.Memory yaml.{unsafe_load*,full_load*,Loader,UnsafeLoader,FullLoader,CLoader}"""
)
registry.INSTALLED.add("joblib cloudpickle")
registry.DESERIALISATION.attributes.add("Unpickler")
registry.IMPLIED.update(pickle="pickle", joblib="joblib")
registry.REEXPORTED.add("joblib", "joblib")
registry.JUDGED_BY_ARGUMENTS.add("pickle.load joblib.load pandas.read_pickle")
registry.FILE_CALLS.writes("joblib.dump", position=1, pickles=True)
registry.FILE_FAMILIES.add(r"yaml\..*", None)  # its `dump` takes data, and no path

# `FullLoader` calls nothing, but a file can have it hand over `os.system` or `os.environ`.
_SAFE_LOADERS = {Named(f"yaml.{name}") for name in ("SafeLoader", "CSafeLoader", "BaseLoader")}
_LOCAL_BACKENDS = {None, "loky", "threading", "multiprocessing", "sequential"}
# The others name a folder, or go to whatever starts the workers.
_PARALLEL_OPTIONS = expand(
    "n_jobs backend return_as verbose timeout pre_dispatch batch_size max_nbytes prefer require"
)
_DELAYED_CALL = "joblib.delayed()"


@registry.CHECKED_CALLS.on("joblib.Parallel")
def _parallel(scope: Scope, call: Call) -> None:
    scope.program.checks += 1
    is_listed = call.keywords.keys() <= _PARALLEL_OPTIONS and not call.get(7)
    if not is_listed or not call.get(1, "backend") <= _LOCAL_BACKENDS:
        scope.flag(Category.PROCESS, "Starts workers with settings that are not analysed.")


@registry.CALLS.on("joblib.delayed")
def _delay(scope: Scope, call: Call) -> Values:
    """The function escapes as well, since a task is a plain tuple that code can take apart."""
    scope.escape_arguments(call)
    return one(Partial(one(Named(_DELAYED_CALL)), Call([call.get(0, "function") or UNKNOWN])))


@registry.CALLS.on(_DELAYED_CALL)
def _make_task(scope: Scope, call: Call) -> Values:
    def read() -> Values:
        scope.escape(scope.invoke(call.get(0), call.with_positional(call.positional[1:])))
        return UNKNOWN

    return lazy.follow(scope, read, call.everything(), None)  # it may run at any later line


@registry.CALLS.on("pickle.dump")
def _dump(scope: Scope, call: Call) -> None:
    file_calls.note_pickled(scope, call.get(1, "file"))


def _load(name: str, scope: Scope, call: Call) -> None:
    sources = call.get(0, "file", "filename", "filepath_or_buffer")
    file_calls.unpickle(scope, sources, registry.DESERIALISATION.sentence("Uses", name))
    is_mapped = not call.get(None if name != "joblib.load" else 1, "mmap_mode") <= {None, "r", "c"}
    file_calls.touch(
        scope, file_calls.file_like(sources), Access.UPDATE if is_mapped else Access.READ
    )


for name in ("pickle.load", "joblib.load", "pandas.read_pickle"):
    registry.CHECKED_CALLS.add(name, partial(_load, name))


@registry.CHECKED_CALLS.on("yaml.{load,load_all}")
def _load_yaml(scope: Scope, call: Call) -> Values:
    loaders = call.get(1, "Loader")
    if not loaders or not loaders <= _SAFE_LOADERS:
        message = "Loads YAML without the safe loader, which can run code hidden in it."
        scope.flag(Category.DESERIALISATION, message)
    return UNKNOWN
