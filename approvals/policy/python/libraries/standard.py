"""The rest of the standard library."""

from functools import partial

from approvals.policy.common.files import Access
from approvals.policy.common.wordlists import expand
from approvals.policy.patterns import OPAQUE
from approvals.policy.python.engine import file_calls, names, registry, text
from approvals.policy.python.engine.registry import FileCall
from approvals.policy.python.model.kinds import STREAM, Handle
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import UNKNOWN, Call, Values, one

registry.ORDINARY.add(
    """__future__ array base64 binascii bisect calendar cmath colorsys configparser contextvars copy
    csv datetime decimal difflib errno fractions graphlib hashlib heapq hmac html ipaddress json
    keyword locale math mimetypes mmap numbers pprint queue re reprlib secrets stat statistics
    string struct textwrap time tomllib unicodedata uuid warnings weakref zoneinfo logging io codecs
    wave xml.etree xml.dom email.{utils,parser,message,policy,header,message_from_*}
    logging.handlers.{RotatingFileHandler,MemoryHandler} shlex email.mime linecache.getline"""
)
registry.CLOSED.add("logging.handlers codecs.{register,builtins} xml.etree.ElementInclude")
registry.CLOSED.add("mimetypes.{read_mime_types,MimeTypes,init} uuid.platform queue.types")
registry.NETWORK.names.add(
    """logging.handlers.{HTTPHandler,SMTPHandler,SocketHandler,DatagramHandler,SysLogHandler}
    logging.config.listen xml.sax xml.dom.xmlbuilder"""
)
registry.MACHINE.names.add("uuid.getnode")
registry.UNSEEN_CODE.names.add("logging.config")
registry.INTERNALS.names.add("string.Formatter")
registry.CONSUMING.add("math.{fsum,prod} statistics.{mean,fmean,median}")
registry.DECODERS.add("{b64,b32,b16,b85,a85,urlsafe_b64}decode decodebytes")
registry.DECODERS.add("unhexlify a2b_{base64,hex}")
registry.FILE_CALLS.opens("io.{open,FileIO,open_code} codecs.open wave.open")
registry.FILE_CALLS.add(
    "logging.{FileHandler,handlers.RotatingFileHandler}", FileCall(Access.APPEND, 0, 1)
)
registry.FILE_CALLS.reads("xml.etree.ElementTree.ElementTree", position=1)
registry.FILE_CALLS.reads("xml.etree.ElementTree.{parse,iterparse}")
registry.FILE_CALLS.reads("xml.dom.{minidom,pulldom}.parse linecache.getline")
registry.CALLS.add(
    "io.{StringIO,BytesIO,TextIOWrapper,BufferedReader} mmap.mmap", lambda s, c: one(Handle())
)
registry.CALLS.add("pprint.pprint", lambda scope, call: UNKNOWN)
registry.CALLS.add("textwrap.dedent", partial(text.fold_path, lambda lines: lines))

# These are also names of libraries' own, as in `scipy.signal`, so they are not taken for a module
# that the library imported. Nor is a name that the allowlist has in full, such as `pyarrow.csv`.
_OWN_NAMES = expand(
    """array bisect calendar chunk cmd code copy datetime decimal email enum html json keyword math
    numbers platform profile queue random resource select signal site stat statistics string test
    time token trace types typing wave xml tokenize"""
)
for module in names.STANDARD_LIBRARY - _OWN_NAMES - {"posixpath", "genericpath"}:  # os.path
    registry.REEXPORTED.add(module, module)
registry.OWN_MEMBERS.add("io", lambda parent: parent in registry.LIBRARIES)


@registry.CHECKED_CALLS.on("logging.basicConfig")
def _log_to_file(scope: Scope, call: Call) -> None:
    file_calls.touch(scope, call.get(None, "filename"), Access.APPEND)


@registry.OBJECTS.on(STREAM)
def _call_stream_method(scope: Scope, stream: Handle, name: str, call: Call) -> Values:
    scope.escape_arguments(call)
    return one(OPAQUE) if name in ("read", "readline") else UNKNOWN


def _may_take_a_path(name: str, scope: Scope, call: Call) -> None:
    """As `ConfigParser.read` and `ElementTree.write` do."""
    if len(call.positional) <= 1:
        file_calls.check_unlisted(scope, name, call)
    # A fitted statsmodels result has such a method.
    if name == "load" and (files := file_calls.file_like(call.get(0, "fname"))):
        pickles = frozenset(f for f in files if text_of(f).endswith((".pkl", ".pickle", ".joblib")))
        if pickles:
            file_calls.unpickle(scope, pickles, registry.DESERIALISATION.sentence("Calls", name))


for method in ("write", "read", "load", "parse"):
    registry.METHODS.add(method, partial(_may_take_a_path, method))
