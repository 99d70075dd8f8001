"""NumPy and SciPy."""

from dataclasses import replace

from approvals.policy.common.files import Access
from approvals.policy.patterns import UNUSED
from approvals.policy.python.engine import file_calls, registry
from approvals.policy.python.engine.registry import FileCall
from approvals.policy.python.model.kinds import Handle
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import Call, one

registry.LIBRARIES.add("numpy")
registry.ORDINARY.add(
    """numpy.lib.{stride_tricks,recfunctions,scimath,mixins,array_utils,NumpyVersion}
    numpy.testing.assert_* numpy.lib.Arrayterator
    numpy.testing.{print_assert_equal,suppress_warnings,clear_and_catch_*}
    numpy.lib.introspect.opt_func_info"""
)
registry.CLOSED.add("numpy.{lib,core,compat,testing,test}")
registry.NETWORK.names.add("numpy.{DataSource,lib.npyio.DataSource}")
registry.PROCESS.names.add("numpy.{f2py,distutils}")
registry.UNSEEN_CODE.names.add("numpy.ctypeslib")
registry.INTERNALS.attributes.add("ctypeslib")
registry.IMPLIED.add("np", "numpy")
registry.REEXPORTED.add("numpy np", "numpy")
registry.CLASSES.add(r"numpy\.ndarray", lambda values: values)
registry.CONSUMING.add("numpy.fromiter")
registry.DECODERS.add("get_include")
registry.COLUMNS.add("save dump")
registry.FILE_CALLS.add("numpy.memmap", FileCall(Access.UPDATE, 0, 2))
registry.FILE_CALLS.writes("numpy.save", suffix=".npy", pickles=True)
registry.FILE_CALLS.writes("numpy.{savez,savez_compressed}", suffix=".npz", pickles=True)
registry.FILE_METHODS.reads("loadtxt genfromtxt fromfile fromregex")
registry.FILE_METHODS.writes("savetxt tofile save dump")

registry.LIBRARIES.add("scipy")
registry.CLOSED.add("scipy.test")
registry.NETWORK.names.add("scipy.datasets")
registry.UNSEEN_CODE.names.add("scipy.LowLevelCallable")
registry.FILE_CALLS.opens("scipy.io.{netcdf_file,FortranFile}")
registry.FILE_CALLS.reads("scipy.io.wavfile.read")
registry.FILE_CALLS.writes("scipy.io.wavfile.write")
registry.FILE_METHODS.reads("mmread loadarff load_npz")
registry.FILE_METHODS.reads("loadmat whosmat", suffix=".mat")
registry.FILE_METHODS.writes("savemat", suffix=".mat")
registry.FILE_METHODS.writes("save_npz", suffix=".npz")
registry.FILE_METHODS.writes("mmwrite", suffix=".mtx")
# Their `query` takes points, unlike a data frame's.
registry.CALLS.add("scipy.spatial.{KDTree,cKDTree,BallTree}", lambda scope, call: one(Handle()))


@registry.CHECKED_CALLS.on("numpy.load")
def _load(scope: Scope, call: Call) -> None:
    if not call.get(2, "allow_pickle") <= {False, UNUSED}:
        message = "Loads with `allow_pickle`, which can run code hidden in the file."
        file_calls.unpickle(scope, call.get(0, "file"), message)
    file_calls.apply(scope, FileCall(Access.READ, mode_position=1), call)


@registry.FAMILIES.on(r"scipy\.stats\..*")
def _without_plot(scope: Scope, call: Call) -> Call:
    """`probplot(x, plot=plt)` only draws with the module."""
    return replace(call, keywords={k: v for k, v in call.keywords.items() if k != "plot"})
