"""Arrow, and the Parquet, Feather and ORC files that it reads."""

from approvals.policy.common.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import NAME, UNUSED
from approvals.policy.python.engine import file_calls, registry
from approvals.policy.python.model.kinds import Handle
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import NOTHING, Call, Values, one

registry.LIBRARIES.add("pyarrow")
registry.ORDINARY.add("pyarrow.{csv,lib.Arrow*}")
registry.ORDINARY.add("pyarrow.dataset.{dataset,write_dataset,partitioning,field,scalar}")
registry.CLOSED.add(
    """pyarrow.{dataset,lib,util,jvm,cffi,cuda,acero,substrait,benchmark,conftest,tests,vendored}
    pyarrow.{pandas_compat,foreign_buffer,create_library_symlinks,set_timezone_db_path}
    pyarrow.parquet.{core,encryption} pyarrow.feather.ext"""
)
registry.NETWORK.names.add("pyarrow.{fs,flight}")
registry.OUTSIDE.names.add("pyarrow.fs.{Local,SubTree}FileSystem")
registry.REEXPORTED.add("pa", "pyarrow")
registry.OWN_MEMBERS.add("pa", lambda parent: not parent.startswith("pyarrow"))
registry.DECODERS.add("get_library_dirs")
registry.FILE_CALLS.opens("pyarrow.{OSFile,memory_map}")
registry.FILE_FAMILIES.add(r"pyarrow\..*", None)  # the rules below have them
registry.CALLS.add(
    "pyarrow.{BufferReader,BufferOutputStream,py_buffer}", lambda scope, call: one(Handle())
)


@registry.CHECKED_FAMILIES.on(
    r"pyarrow\.(\w+\.)?((read|open)_\w+|dataset|input_stream|\w+(File|Dataset|Reader|InputStream))"
)
def _read(scope: Scope, call: Call) -> None:
    _touch(scope, call, call.get(0, "source", "input_file", "where", "path_or_paths"), Access.READ)


@registry.CHECKED_FAMILIES.on(
    r"pyarrow\.(\w+\.)?(new_\w+|output_stream|create_memory_map|\w+(Writer|OutputStream))"
)
def _open_to_write(scope: Scope, call: Call) -> None:
    _touch(scope, call, call.get(0, "source", "sink", "where", "path", "stream"), Access.WRITE)


@registry.CHECKED_FAMILIES.on(r"pyarrow\.\w+\.write_\w+")
def _write(scope: Scope, call: Call) -> None:
    targets = call.get(1, "where", "dest", "output_file", "base_dir", "root_path")
    _touch(scope, call, targets, Access.WRITE)
    names = call.keywords.get("basename_template", NOTHING)
    if not call.get(None, "existing_data_behavior") <= {"error", "overwrite_or_ignore", None}:
        names |= {NAME}
    inside = (f"{text_of(folder)}/{text_of(name)}" for folder in targets for name in names)
    file_calls.touch(scope, frozenset(inside), Access.WRITE)


def _touch(scope: Scope, call: Call, targets: Values, access: Access) -> None:
    file_calls.touch(scope, targets, access)
    if not call.keywords.get("filesystem", NOTHING) <= {None, UNUSED}:
        scope.flag(Category.NETWORK, "Gives Arrow a file system, which may be anywhere.")
