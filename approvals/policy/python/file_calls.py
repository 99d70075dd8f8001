"""Calls that open a file: which argument is the path, and what happens to it."""

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache

from approvals.policy import patterns
from approvals.policy.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, UNUSED
from approvals.policy.python import names
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import (
    NONE,
    NOTHING,
    UNKNOWN,
    Call,
    FilePath,
    Handle,
    Items,
    Opened,
    Values,
    join,
    one,
    text_of,
)
from approvals.policy.sql import MEMORY
from approvals.policy.wordlists import by_word, expand


@dataclass(frozen=True)
class FileCall:
    access: Access  # unless a mode says otherwise
    position: int | None = 0
    mode_position: int | None = None
    opens: Opened | None = None
    suffix: str = ""  # added to a path that lacks it
    has_format: bool = False  # then any suffix will do, and so will `format=`
    appends: Access = Access.APPEND  # what mode `a` amounts to


PATH_KEYWORDS = expand(
    """file filename fname path filepath filepath_or_buffer path_or_buf path_or_buffer buf io fp
    excel_writer file_name fid source where name file_or_filename outfile f fn filenames
    database folder container_path root_dir workbook"""
)
# Whatever the function, these keywords name a file.
_TELLING_KEYWORDS = {
    **dict.fromkeys(["filepath", "file_path", "fname", "filename", "url"], Access.READ),
    **dict.fromkeys(["out_file", "outfile", "output_file", "memory", "data_home"], Access.WRITE),
    **dict.fromkeys(["savefig", "storage", "train_dir"], Access.WRITE),
}


_VIDEO = (".mp4", ".mov", ".avi", ".webm", ".mkv")
_STREAM = Opened.STREAM
_BY_FULL_NAME = by_word(
    {
        """builtins.open io.{open,FileIO,open_code} codecs.open gzip.{open,GzipFile} wave.open
        bz2.{open,BZ2File} lzma.{open,LZMAFile} h5py.File scipy.io.{netcdf_file,FortranFile}
        pyarrow.{OSFile,memory_map}""": FileCall(Access.READ, 0, 1, _STREAM),
        "zipfile.{ZipFile,PyZipFile,Path}": FileCall(Access.READ, 0, 1, Opened.ZIP),
        "tarfile.{open,TarFile,TarFile.open}": FileCall(Access.READ, 0, 1, Opened.TAR),
        "logging.{FileHandler,handlers.RotatingFileHandler}": FileCall(Access.APPEND, 0, 1),
        "numpy.memmap": FileCall(Access.UPDATE, 0, 2),
        "xml.etree.ElementTree.ElementTree": FileCall(Access.READ, 1),
        "numpy.load": FileCall(Access.READ, 0, 1),
        "numpy.save": FileCall(Access.WRITE, suffix=".npy"),
        "numpy.{savez,savez_compressed}": FileCall(Access.WRITE, suffix=".npz"),
        "joblib.dump pandas.to_pickle torch.save": FileCall(Access.WRITE, 1),
        """PIL.Image.open PIL.ImageFont.truetype xml.etree.ElementTree.{parse,iterparse}
        xml.dom.{minidom,pulldom}.parse scipy.io.wavfile.read filecmp.cmp zipfile.is_zipfile
        tarfile.is_tarfile openpyxl.{open,drawing.image.Image} matplotlib.{pyplot.style,style}.use
        matplotlib.{pyplot.style,style}.context linecache.getline {pypdf,PyPDF2}.PdfReader
        {pdfplumber,fitz,pymupdf}.open docx.Document pptx.Presentation reportlab.platypus.Image
        pdfminer.high_level.extract_text pyreadstat.read_{sav,dta,sas7bdat}
        IPython.{display,core.display}.Image""": FileCall(Access.READ),
        """scipy.io.wavfile.write xlsxwriter.Workbook cv2.imwrite
        pandas.io.stata.StataWriter{,117,UTF8}
        reportlab.{pdfgen.canvas.Canvas,platypus.SimpleDocTemplate}""": FileCall(Access.WRITE),
        """os.{stat,lstat,access,mkdir,makedirs} shutil.disk_usage
        os.path.{exists,lexists,isfile,isdir,islink,getsize,getmtime,getctime,getatime}
        """: FileCall(Access.LOOK),
    }
)
# Functions of any analysis library, and methods of any object.
BY_LAST_NAME = by_word(
    {
        """read_{csv,table,fwf,excel,json,html,xml,parquet,feather,orc,stata,sas,spss,ipc,ndjson}
        read_{schema,metadata,edgelist,adjlist,gml,graphml,gexf,weighted_edgelist} imread
        scan_{csv,parquet,ipc,ndjson} loadtxt genfromtxt fromfile fromregex mmread
        loadarff load_{npz,workbook,svmlight_file,files,model} open_workbook ParquetFile rc_file
        addfont add_picture read_file open_dataset drawImage drawInlineImage load_weights
        """: FileCall(Access.READ),
        "loadmat whosmat": FileCall(Access.READ, suffix=".mat"),
        "ExcelFile": FileCall(Access.READ, opens=_STREAM),
        """to_{csv,excel,json,html,xml,parquet,feather,orc,stata,latex,markdown,string,pickle,hdf}
        savetxt save_model imsave tofile save print_{png,pdf}
        write_{csv,parquet,excel,json,html,image,ipc,ndjson} sink_{csv,parquet} dump
        to_{file,netcdf} save_{weights,html,text,svg}
        """: FileCall(Access.WRITE),
        "savefig print_figure": FileCall(Access.WRITE, suffix=".png", has_format=True),
        "savemat": FileCall(Access.WRITE, suffix=".mat"),
        "save_npz": FileCall(Access.WRITE, suffix=".npz"),
        "mmwrite": FileCall(Access.WRITE, suffix=".mtx"),
        "PdfPages ParquetWriter": FileCall(Access.WRITE, opens=_STREAM),
        "ExcelWriter": FileCall(Access.WRITE, opens=_STREAM, appends=Access.UPDATE),
    }
)
_SQLITE_URL = re.compile(r"sqlite://(?:/([^?]*))?")
_SECOND_ARGUMENT = re.compile(r"(networkx|pyarrow|plotly)\..*\bwrite_\w+")
_SOUNDS_LIKE_A_READ = re.compile(
    r"read|load|open|scan|parse$|from_?file|.*(file|reader|load)$", re.I
)
_SOUNDS_LIKE_A_WRITE = re.compile(r"write|save|dump|export|to_|print_|.*(write|writer|dump)$", re.I)
_LOOKS_LIKE_A_FILE = re.compile(
    r"\w+://.*|(\.\.|~\w*)(/.*)?|(/|\./|\.)[^\s/]\S*|[^\s<>]*\.[A-Za-z]\w{0,6}"
)


def is_file_call(name: str) -> bool:
    return _row_for(name) is not None


@lru_cache(maxsize=4096)
def _row_for(name: str) -> FileCall | None:
    if name in _BY_FULL_NAME:
        return _BY_FULL_NAME[name]
    if _SECOND_ARGUMENT.fullmatch(name):
        return FileCall(Access.WRITE, 1)
    if name.partition(".")[0] in names.STANDARD_LIBRARY or name.startswith(("yaml.", "pickle.")):
        return None
    return BY_LAST_NAME.get(name.rpartition(".")[2])


def call_named(scope: Scope, name: str, call: Call) -> Values | None:
    row = _row_for(name)
    if row is None:
        return None
    if name == "numpy.load" and not call.get(2, "allow_pickle") <= {False, UNUSED}:
        message = "Loads with `allow_pickle`, which can run code hidden in the file."
        scope.program.report.flag(Category.DESERIALISATION, message)
    return apply(scope, row, call)


def apply(scope: Scope, row: FileCall, call: Call) -> Values:
    targets = _path_argument(call, row.position)
    if not targets:  # the library may have a keyword of its own for the path
        targets = file_like(join(call.keywords.values()))
    if stylesheet := call.keywords.get("stylesheet"):
        touch(scope, file_like(stylesheet), Access.READ)
    for access in _accesses(row, call):
        touch(scope, targets, access)
        if row.suffix:
            touch(scope, _with_suffix(row, targets, call), access)
    for target in targets:
        if isinstance(target, str) and target.endswith(_VIDEO) and row.access is Access.WRITE:
            scope.program.report.flag(Category.PROCESS, "Saves a video, which starts an encoder.")
    if row.opens is None:
        return UNKNOWN
    return frozenset(Handle(row.opens, text_of(target)) for target in targets or UNKNOWN)


def _with_suffix(row: FileCall, targets: Values, call: Call) -> Values:
    """The paths that the library makes of those given."""
    paths = [text_of(target) for target in targets if isinstance(target, (str, FilePath))]
    if row.has_format:
        if call.keywords.get("format", NONE) != NONE:
            return NOTHING
        paths = [path.rstrip(".") for path in paths if len(posixpath.splitext(path)[1]) < 2]
    return frozenset(path + row.suffix for path in paths if not path.endswith(row.suffix))


def _path_argument(call: Call, position: int | None) -> Values:
    if position is not None and position < len(call.positional):
        return call.positional[position]
    return call.get(position, *sorted(call.keywords.keys() & PATH_KEYWORDS))


def _accesses(row: FileCall, call: Call) -> list[Access]:
    if row.mode_position is None and "mode" not in call.keywords:
        return [row.access]
    modes = call.get(row.mode_position, "mode", "mmap_mode", "filemode")
    found = {row.access if mode is None else _access_for(text_of(mode), row) for mode in modes}
    return sorted(found, key=lambda access: access.value) or [row.access]


def _access_for(mode: str, row: FileCall) -> Access:
    mode = mode.partition(":")[0]  # a tar file's compression follows the colon
    if mode.startswith(("w", "x", "bw", "tw")):
        return Access.WRITE
    if mode in ("c", "readonly", UNUSED) or set(mode) <= set("rbtU|*"):
        return Access.READ
    return row.appends if "a" in mode and patterns.is_known(mode) else Access.UPDATE


def touch(scope: Scope, targets: Values, access: Access) -> None:
    scope.program.checks += 1
    for target in targets:
        if isinstance(target, str):
            scope.program.files.touch(target, access)
        elif isinstance(target, Items):  # lines of data, or several paths
            known = frozenset(e for e in target.elements if isinstance(e, str | FilePath))
            touch(scope, known, access)
        elif isinstance(target, int) and target not in (0, 1, 2):
            scope.program.files.touch(DATA, access)
        elif not isinstance(target, Handle | int | None):
            scope.program.files.touch(text_of(target), access)


def check_unlisted(scope: Scope, name: str, call: Call, *, is_unfamiliar: bool = False) -> None:
    """A net under the tables: a call that sounds like file work, given what looks like a file."""
    for keyword in call.keywords.keys() & _TELLING_KEYWORDS.keys():
        touch(scope, file_like(call.keywords[keyword]), _TELLING_KEYWORDS[keyword])
    if access := _sounds_like(name) or (Access.READ if is_unfamiliar else None):
        for values in [*call.positional[:3], _path_argument(call, None)]:
            if found := file_like(values):
                touch(scope, found, access)


@lru_cache(maxsize=4096)
def _sounds_like(name: str) -> Access | None:
    if _SOUNDS_LIKE_A_WRITE.match(name):
        return Access.WRITE
    return Access.READ if _SOUNDS_LIKE_A_READ.match(name) else None


def file_like(values: Values) -> Values:
    return frozenset(
        value
        for given in values
        for value in (given.elements if isinstance(given, Items) else [given])
        if isinstance(value, FilePath)
        or (isinstance(value, str) and len(value) < 300 and _LOOKS_LIKE_A_FILE.fullmatch(value))
    )


def call_archive_method(scope: Scope, archive: Handle, name: str, call: Call) -> Values:
    files = scope.program.files
    if name in ("extract", "extractall"):
        if archive.kind is Opened.TAR and call.get(None, "filter") != one("data"):
            message = 'Unpacks a tar file without `filter="data"`, so it can write anywhere.'
            files.report.flag(Category.OUTSIDE_WORKSPACE, message)
        scope.program.checks += 1
        for folder in call.get(0 if name == "extractall" else 1, "path") or one("."):
            files.unpack_into(text_of(folder))
    elif name in ("write", "add"):
        touch(scope, call.get(0, "filename", "name"), Access.READ)
    return one(Handle()) if name in ("open", "extractfile") else NOTHING


def connect(scope: Scope, call: Call) -> Values:
    found = set()
    for target in map(text_of, call.get(0, "database")):
        path = target.removeprefix("file:").partition("?")[0]
        if path in (MEMORY, "") or "mode=memory" in target:
            path = MEMORY
        else:
            touch(scope, one(path), Access.LOOK)
        found.add(Handle(Opened.DATABASE, path))
    return frozenset(found)


def create_engine(scope: Scope, call: Call) -> Values:
    """SQLAlchemy, for SQLite only. Its other options can load plugins or replace the address."""
    scope.program.checks += 1
    found = [_SQLITE_URL.fullmatch(text_of(url)) for url in call.get(0) - {UNUSED}]
    if not all(found) or call.double_starred or not call.keywords.keys() <= {"echo", "future"}:
        scope.program.report.flag(Category.NETWORK, "Connects to a database server.")
    return connect(scope, Call([frozenset(url[1] or "" for url in found if url)]))
