"""What the blocks of one request share while they are read, and the files they can load."""

import hashlib
from functools import cached_property

from approvals.policy.common.files import Files
from approvals.policy.common.report import Report
from approvals.policy.findings import Category, Lack, Missing, Surroundings, Workspace
from approvals.policy.hidden_text import hidden_text
from approvals.policy.patterns import is_known, literal, quote
from sandbox.manifest import Entry, Manifest, Owner

MAX_SOURCE_BYTES = 1 << 20  # for a request's blocks, and again for the files that they load


class Inspection:
    def __init__(
        self, report: Report, workspace: Workspace | None, surroundings: Surroundings
    ) -> None:
        self.report = report
        self.surroundings = surroundings
        self.files = Files(report, workspace, has_walls=surroundings.has_walls)
        self.extra_modules = frozenset(surroundings.allowed_modules)
        # Only what was read as Python may be imported: the same bytes mean other things to a shell.
        self.modules: set[str] = set()
        self.loaded: set[str] = set()
        # Text on the page that the code may save and then run, such as a here-document.
        self.spelt_out: set[str] = set()
        self.existing = workspace.manifest if workspace else Manifest()
        self.datasets = workspace.datasets if workspace else {}
        # The folders of those whose files the code runs by name.
        self.datasets_run: set[str] = set()
        self._hashes: dict[str, str] = {}
        self.running: list[str] = []  # the shell scripts being read, outermost first
        self._workspace = workspace
        self._sources: dict[str, str] = {}
        self._documents: list[str] = []
        self._bytes_left = MAX_SOURCE_BYTES

    def save_block(self, filename: str, code: str) -> str | None:
        """Account for a `# filename:` comment. Gives the path, if it is an ordinary one."""
        if path := self.files.save_block(literal(filename)):
            self._sources[path] = code
            self._hashes[path] = self.note_spelt_out(code)
        return path

    def note_spelt_out(self, code: str) -> str:
        self.spelt_out.add(sha256 := hashlib.sha256(code.encode()).hexdigest())
        return sha256

    def save_document(self, filename: str, code: str) -> None:
        """A new file that a shell writes. Over an old one, a failed write would go unnoticed."""
        paths = self.files.resolve(filename)
        if self.files.folders != {"."} or len(paths) != 1:
            return
        is_new = not self.existing.get(paths[0]) and paths[0] not in self._sources
        if is_new and self.files.times_written[paths[0]] == 1:
            self.save_block(filename, code)
            self._documents += paths

    def forget_documents(self) -> None:
        """A later block cannot count on them, because the shell may have stopped early."""
        while self._documents:
            self.files.distrust(self._documents.pop())

    def note_read_as_python(self, path: str) -> None:
        self.modules.add(self._hashes[path])

    def dataset_of(self, path: str) -> str | None:
        return next((top for top in self.datasets if f"{path}/".startswith(f"{top}/")), None)

    @cached_property
    def _dataset_modules(self) -> Manifest:
        found = self.datasets.items()
        return Manifest(Entry(f"{top}/{path}") for top, paths in found for path in paths)

    def has_file(self, path: str) -> bool:
        entry = self.existing.get(path) or self._dataset_modules.get(path)
        return path in self._sources or (entry is not None and entry.kind == "file")

    def is_upload(self, path: str) -> bool:
        entry = self.existing.get(path)
        return entry is not None and entry.kind == "file" and entry.owner is not Owner.SESSION

    def has_folder(self, path: str) -> bool:
        entry = self.existing.get(path) or self._dataset_modules.get(path)
        saved = any(source.startswith(path + "/") for source in self._sources)
        return saved or (entry is not None and entry.kind == "folder")

    def may_be_own_module(self, name: str) -> bool:
        saved = (_stems(path) for path in self._sources)
        return name in self._all_stems or any(name in each for each in saved)

    def lack_of_module(self, name: str) -> Lack | None:
        inventory = self.surroundings.inventory
        if not inventory or name in inventory.modules or self.may_be_own_module(name):
            return None
        return None if self.files.may_have_written(f"{name}.py") else Lack(Missing.MODULE, name)

    @cached_property
    def _all_stems(self) -> set[str]:
        entries = (*self.existing.entries, *self._dataset_modules.files)
        return {stem for entry in entries for stem in _stems(entry.path)}

    def source(self, path: str) -> str | None:
        """The code that running this file would run. None, with a finding, if that is unknown."""
        if top := self.dataset_of(path):
            # Even if the code saves a file there, since that fails and leaves the dataset's own.
            self.datasets_run.add(top)
            message = f"Runs {quote(path)}, which is in a dataset and is not read for analysis."
            self.report.flag(Category.UNRECOGNISED, message, runs_unread=True)
            return None
        if not self.check_unwritten(path):
            return None
        code = self._sources.get(path)
        if code is None and (code := self._load(path)) is None:
            message = f"Runs {quote(path)}, which could not be read for analysis."
            is_absent = self._workspace and self.surroundings.inventory and is_known(path)
            is_absent = is_absent and not self.existing.get(path) and not self.has_folder(path)
            with self.report.for_want_of(Lack(Missing.SCRIPT, path) if is_absent else None):
                self.report.flag(Category.UNRECOGNISED, message, runs_unread=True)
            return None
        self.report.spend(len(code) // 10)
        with self.report.inside(self.report.origin_of(path)):
            self.check_text(code)
        return code

    def shell_source(self, path: str) -> str | None:
        code = self.source(path)
        if code is not None and hashlib.sha256(code.encode()).hexdigest() != self._hashes[path]:
            message = f"Runs {quote(path)}, whose CRLF or BOM makes a shell read other commands."
            self.report.flag(Category.HIDDEN_TEXT, message)
        return code

    def check_unwritten(self, path: str) -> bool:
        if rewritten := self.files.may_have_written(path):
            message = f"Runs {quote(path)}, which this code may also write."
            self.report.flag(Category.DYNAMIC_CODE, message)
        return not rewritten

    def check_text(self, code: str) -> None:
        for self.report.line, message in hidden_text(code):
            self.report.flag(Category.HIDDEN_TEXT, message)

    def _load(self, path: str) -> str | None:
        entry = self.existing.get(path)
        if self._workspace is None or entry is None or entry.kind != "file":
            return None
        if entry.size > self._bytes_left:
            return None
        self._bytes_left -= entry.size
        try:
            content = self._workspace.read(entry)
            code = content.decode("utf-8-sig").replace("\r\n", "\n")
        except (OSError, ValueError):
            return None
        self._hashes[path] = hashlib.sha256(content).hexdigest()
        self.loaded.add(self._hashes[path])
        self.report.steps_left += len(code)
        self._sources[path] = code
        return code


def _stems(path: str) -> list[str]:
    """The names that Python might import it by, from any folder on the way."""
    *folders, name = path.split("/")
    is_module = "." not in name or name.endswith((".py", ".pyc", ".so"))
    return folders + [name.partition(".")[0]] * is_module
