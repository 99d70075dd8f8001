"""Archives and compressed files."""

from approvals.policy.common.files import Access
from approvals.policy.findings import Category
from approvals.policy.python.engine import file_calls, registry
from approvals.policy.python.model.kinds import Handle
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import UNKNOWN, Call, Values, one

registry.ORDINARY.add("zlib gzip bz2 lzma zipfile tarfile")
registry.CLOSED.add("tarfile.bltn_open")
registry.DECODERS.add("decompress")
registry.FILE_CALLS.opens("gzip.{open,GzipFile} bz2.{open,BZ2File} lzma.{open,LZMAFile}")
registry.FILE_CALLS.opens("zipfile.{ZipFile,PyZipFile,Path}", "zip")
registry.FILE_CALLS.opens("tarfile.{open,TarFile,TarFile.open}", "tar")
registry.FILE_CALLS.reads("zipfile.is_zipfile tarfile.is_tarfile")


@registry.OBJECTS.on("zip tar")
def _call_method(scope: Scope, archive: Handle, name: str, call: Call) -> Values:
    files = scope.program.files
    if name in ("extract", "extractall"):
        if archive.kind == "tar" and call.get(None, "filter") != one("data"):
            message = 'Unpacks a tar file without `filter="data"`, so it can write anywhere.'
            files.report.flag(Category.OUTSIDE_WORKSPACE, message)
        scope.program.checks += 1
        for folder in call.get(0 if name == "extractall" else 1, "path") or one("."):
            files.unpack_into(text_of(folder))
    elif name in ("write", "add"):
        file_calls.touch(scope, call.get(0, "filename", "name"), Access.READ)
    scope.escape_arguments(call)
    return one(Handle()) if name in ("open", "extractfile") else UNKNOWN
