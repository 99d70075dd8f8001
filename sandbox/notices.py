"""The sentences that tell the model and the reviewer what happened to a run."""

import re
from collections.abc import Iterator

from sandbox.channel import Ended, Listed, Refusal, Sample
from sandbox.inventory import main_packages
from sandbox.manifest import MAX_PATH_BYTES
from sandbox.profiles import MIB, Limits

NOTHING_RAN = "Nothing ran."
NO_NETWORK = "The sandbox has no network."
CHANGES_DROPPED = "This run's changes to files were not kept."
LOST = "The sandbox was lost during the run, so the outcome is unknown."
LOST_BEFORE = "The sandbox was lost before the code started. Send the code again."
LOST_AFTER = "The sandbox was lost before its files were collected."
MISBEHAVED = "The sandbox broke its protocol and was destroyed, so the outcome is unknown."
FILES_TAKE_MEMORY = "Files in the workspace and /tmp count as memory, so delete those not needed."
USE_THE_WORKSPACE = (
    "Files belong in the workspace, which is the current folder: use relative paths, such as "
    "`out.csv`. Other folders are missing or read-only."
)
NO_VARIABLES = (
    "Each block starts a new Python, so no variable or import of an earlier block lasts. "
    "Send a whole program, and keep data in files."
)
SAVE_IT_FIRST = (
    "A block is saved as a file only if its first line names it, as `# filename: job.py` does."
)
NO_INPUT = "Nobody can type an answer here, so `input()` fails. Put the values in the code."
NO_COMMAND = "A command is missing, and nothing can be installed. Use Python, or another command."
FEW_CPUS = (
    "`os.cpu_count()` is this sandbox's share, which may be 1. "
    "Size a pool with `max(1, …)`, or leave its size out."
)
NO_KALEIDO = "plotly cannot write pictures here. Use `write_html`, or draw with matplotlib."
NO_WIDGETS = "There are no notebook widgets here. Use `from tqdm import tqdm`."
NAME_A_FONT = (
    "Load a font by its full path. The default image has "
    "`/usr/share/fonts/truetype/noto/NotoSans-Regular.ttf`, and others in that folder."
)
USE_XLSXWRITER = 'That method is XlsxWriter\'s. Pass `engine="xlsxwriter"` to `pd.ExcelWriter`.'
NO_XLS = "pandas cannot write `.xls`. Write `.xlsx`, or use xlwt directly."
SEABORN_STYLES = "matplotlib's `seaborn` styles now start with `seaborn-v0_8`: `seaborn-v0_8-dark`."
NO_APPLYMAP = "pandas has removed `applymap`. Use `map`."
NO_FILL_METHOD = "pandas has removed `fillna(method=…)`. Use `ffill()` or `bfill()`."
NO_APPEND = "pandas has removed `append`. Use `pd.concat`."

# An absolute path that is not in one of the sandbox's own writable places, or a drive's letter.
_ELSEWHERE = (
    rb"(?:/(?!workspace\b|tmp\b|dev/|proc/|sys/|usr/|mayrun/|home/sandbox\b)\w|[A-Z]:[/\\])"
)
_ABSENT = rb"(?:No such file or directory|Read-only file system|Permission denied)"
# Each line of advice, and the errors that call for it.
_HABITS = {
    USE_THE_WORKSPACE: (
        rb"(?:%b|non-existent directory|can't open file):? '%b" % (_ABSENT, _ELSEWHERE)
        + rb"|(?:[ '\"]|\xe2\x80\x98)%b[^\n:]{0,300}: %b" % (_ELSEWHERE, _ABSENT)
    ),
    SAVE_IT_FIRST: (
        rb"can't open file '(?!%b)[^\n]{0,300}': \[Errno 2\]" % _ELSEWHERE
        + rb"|(?:sh|line \d+): [\w./-]{1,300}\.(?:sh|py): No such file"
    ),
    NO_VARIABLES: rb"^NameError: name '[^\n]{1,200}' is not defined(?!\. Did you mean)",
    NO_INPUT: rb"EOF when reading a line|StdinNotImplementedError",
    NO_COMMAND: (
        rb"^(?:\S+: line \d+: \S+: command|\S*sh: \d+: \S+:) not found$"
        # A missing `cwd` gives the same error, so the traceback must show this name as the command.
        rb"|(?:\[|(?:run|call|output|Popen)\()['\"]([^'\"\n]{1,200})['\"](?s:.*)"
        rb"in _execute_child\n[^\n]*\nFileNotFoundError: [^\n]*: '\1'$"
    ),
    FEW_CPUS: (
        rb"Number of processes must be at least 1|max_workers must be greater than 0"
        rb"|n_jobs == 0 in Parallel"
    ),
    NO_KALEIDO: rb"requires the [Kk]aleido package",
    NO_WIDGETS: rb"ImportError: IProgress not found",
    NAME_A_FONT: (
        rb"outside the range of characters supported by the font|TTF Font file not found"
        rb"|OSError: cannot open resource|TTFError: Can't open file"
    ),
    USE_XLSXWRITER: (
        rb"'Workbook' object has no attribute 'add_(?:format|chart|worksheet)'"
        rb"|'Worksheet' object has no attribute "
        rb"'(?:set_column|set_row|write|autofit|conditional_format|insert_image|merge_range)'"
    ),
    NO_XLS: rb"No engine for filetype: 'xls'|No Excel writer 'xlwt'",
    SEABORN_STYLES: rb"'seaborn(?!-v0_8)[\w-]*' is not a valid package style",
    NO_APPLYMAP: rb"'(?:DataFrame|Styler)' object has no attribute 'applymap'",
    NO_FILL_METHOD: rb"fillna\(\) got an unexpected keyword argument 'method'",
    NO_APPEND: rb"'(?:DataFrame|Series)' object has no attribute 'append'",
}
_OWN_MODULE = " To import a block of your own, first save it with `# filename: NAME.py`."
_MISSING_PACKAGE = re.compile(
    rb"No module named |Missing optional dependency|Use pip or conda|Unable to find a usable engine"
)


def size(mib: int) -> str:
    return f"{mib // 1024} GiB" if mib % 1024 == 0 else f"{mib} MiB"


def timed_out(seconds: int) -> str:
    return f"Timed out after {seconds} s."


def out_of_memory(limits: Limits) -> str:
    return f"Out of memory at {size(limits.memory_mib)}."


def about_memory(file_bytes: int, limits: Limits) -> Iterator[str]:
    if file_bytes >= limits.memory_mib * MIB / 10:
        yield f"Files took {size(file_bytes // MIB)} of it. {FILES_TAKE_MEMORY}"


def files_past_memory(limits: Limits) -> str:
    return (
        f"The workspace's files do not fit in the sandbox's memory, {size(limits.memory_mib)}. "
        "Send fewer, or use a profile with more `memory_mib`."
    )


def may_have_ended_itself(limits: Limits) -> str:
    return f"Here, passing the limit of {limits.processes} processes ends the whole sandbox."


def store_failed(error: OSError) -> str:
    return f"The console's file store failed: {error.strerror or error}. Tell its admin."


def refused(refusal: Refusal, limits: Limits) -> str:
    return {
        "name": f"The name {refusal.path!r} is not UTF-8, or is over {MAX_PATH_BYTES} bytes.",
        "files": f"Workspace full: the limit is {limits.files:,} files, and as many folders.",
        "file_size": f"{refusal.path!r} is over the limit of {size(limits.file_mib)} for a file.",
        "workspace_size": f"Workspace full: the limit is {size(limits.workspace_mib)}.",
    }[refusal.limit]


def about_habits(last_words: bytes, *, keeps_variables: bool) -> Iterator[str]:
    """Whatever the exit status, since code often prints an error and goes on."""
    for advice, sign in _HABITS.items():
        applies = not (advice is NO_VARIABLES and keeps_variables)
        if applies and re.search(sign, last_words, re.MULTILINE):
            yield advice


def about_failure(
    ended: Ended, last_words: bytes, limits: Limits, packages: tuple[str, ...]
) -> Iterator[str]:
    """Name the limit behind an error that the code saw only as an errno."""
    if ended.forks_refused:
        yield f"The code reached the limit of {limits.processes} processes and threads."
    if not ended.exit_code:
        return
    if b"Too many open files" in last_words:
        yield f"A process may have {limits.open_files:,} files open."
    if b"No space left on device" in last_words:
        yield (
            f"The workspace holds {size(limits.workspace_mib)}; /tmp, /dev/shm and the home "
            f"folder hold {size(limits.temporary_mib)} each."
        )
    if re.search(rb"in name resolution|service not known|Network is unreachable", last_words):
        yield NO_NETWORK
    if _MISSING_PACKAGE.search(last_words):
        names = ", ".join(main_packages(packages))[:2000] or "only the standard library"
        own = _OWN_MODULE * (b"No module named " in last_words)
        yield f"Installing packages is off. The image has: {names}.{own}"


def about_files(listed: Listed, limits: Limits) -> Iterator[str]:
    if listed.refusal:
        yield refused(listed.refusal, limits)
    elif listed.removed.count:
        yield f"Links and special files are not kept. Removed: {_names(listed.removed)}."
    if listed.dropped.count:
        yield f"Only the working folder is kept between runs. Dropped: {_names(listed.dropped)}."


def _names(sample: Sample) -> str:
    more = sample.count - len(sample.examples)
    return ", ".join(map(repr, sample.examples)) + (f" and {more:,} more" if more > 0 else "")
