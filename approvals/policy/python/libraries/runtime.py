"""The interpreter and IPython, the machine that they run on, and the tools that install."""

from approvals.policy.findings import Category
from approvals.policy.patterns import UNUSED
from approvals.policy.python.engine import registry
from approvals.policy.python.model.kinds import Handle, Named, Partial, Sealed
from approvals.policy.python.model.scopes import Function, Scope
from approvals.policy.python.model.sets import sequence
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import Call, Values, one

registry.ORDINARY.add(
    """traceback tracemalloc ast.literal_eval timeit.{default_timer,timeit,repeat}
    sys.{argv,exit,stdin,stdout,stderr,version,version_info,platform,maxsize,float_info,executable}
    sys.{getsizeof,getrecursionlimit,setrecursionlimit,exc_info,byteorder,getdefaultencoding}
    sys.{getfilesystemencoding,intern,set_int_max_str_digits,implementation}
    platform.{python_*,system,platform,machine,release,architecture} gc.{collect,enable,disable}
    unittest.{TestCase,main,TextTestRunner,TestSuite}
    importlib.metadata.{version,PackageNotFoundError}
    inspect.{signature,getdoc,cleandoc,isclass,isfunction,ismethod} importlib.util.find_spec"""
)
registry.UNVETTED.add("packaging.version")
registry.CLOSED.add("traceback.{walk_*,linecache}")
registry.ENVIRONMENT.names.add("dotenv decouple keyring netrc getpass.getpass")
registry.MACHINE.names.add("getpass pwd grp spwd sysconfig platform.{node,uname}")
registry.OUTSIDE.names.add("site")
registry.UNSEEN_CODE.names.add("importlib imp runpy code codeop pdb bdb pkgutil zipimport pydoc")
registry.UNSEEN_CODE.names.add("doctest trace cProfile profile timeit.Timer py_compile compileall")
registry.UNSEEN_CODE.names.add("ctypes cffi numexpr")
registry.INTERNALS.names.add(
    """inspect sys.{modules,path,meta_path,path_hooks,_getframe,settrace,setprofile,addaudithook}
    gc.get_*"""
)
registry.DESERIALISATION.names.add("tracemalloc.Snapshot.load")
registry.INSTALL.names.add("pip ensurepip venv virtualenv setuptools distutils pkg_resources conda")
registry.INSTALL.names.add("micropip uv")
registry.INSTALLED.add("packaging six wheel pip setuptools pkg_resources")
registry.INTERNALS.attributes.add(
    """f_globals f_locals f_builtins f_back f_code gi_frame gi_code cr_frame ag_frame tb_frame
    import_module exec_module load_module _getframe"""
)
registry.FIND_THEIR_OWN_CODE.add("pytest unittest site setuptools distutils")
registry.IMPLIED.update(sys="sys")
registry.SETTINGS.add("sys.{stdout,stderr}")
registry.CONSTANTS.add("sys.executable", "/usr/bin/python")
registry.CONSTANTS.add("sys.{stdin,stdout,stderr}", Handle())

registry.UNVETTED.add(
    "IPython.{display,core.display}.{display,Markdown,HTML,Latex,Math,Image,clear_output}"
)
registry.UNSEEN_CODE.names.add("IPython")
registry.INSTALLED.add(
    """IPython asttokens comm debugpy executing ipykernel ipykernel_launcher ipython_pygments_lexers
    jedi jupyter jupyter_client jupyter_core nest_asyncio2 parso platformdirs prompt_toolkit
    pure_eval pygments stack_data tornado traitlets wcwidth zmq"""
)
registry.IMPLIED.add("get_ipython", "IPython.get_ipython")
registry.FILE_CALLS.reads("IPython.{display,core.display}.Image")


@registry.MENTIONS.on(r"sys\.argv")
def _arguments(scope: Scope) -> Values:
    # Code that reads an argument it was not given stops there, so the rest are harmless.
    given = [one(scope.outermost().file), *scope.program.arguments]
    return sequence(given + [one(UNUSED)] * (4 - len(given)))


@registry.CHECKED_CALLS.on("timeit.{timeit,repeat}")
def _time(scope: Scope, call: Call) -> None:
    code = call.get(0, "stmt") | call.get(1, "setup")
    if not all(isinstance(value, Function | Partial | Named) for value in code):
        scope.flag(Category.DYNAMIC_CODE, "Has `timeit` run text as code.")


@registry.CHECKED_CALLS.on("importlib.util.find_spec")
def _find_module(scope: Scope, call: Call) -> Values:
    scope.program.checks += 1
    if not all(text_of(name).isidentifier() for name in call.get(0, "name") - {UNUSED}):
        message = "Looks for a module inside a package, which imports that package."
        scope.flag(Category.DYNAMIC_CODE, message)
    return one(Sealed("a module's spec"))
