"""Judges each path that the code touches, and remembers what it has read and made."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto

from approvals.policy import patterns
from approvals.policy.findings import Category, Finding, Workspace
from approvals.policy.patterns import DATA, NAME, OPAQUE, UNUSED, quote
from approvals.policy.report import Report, TooComplex
from sandbox.bootstrap import WORKSPACE


class Access(Enum):
    LOOK = auto()  # list it, ask its size, or make it as a folder
    READ = auto()
    WRITE = auto()
    APPEND = auto()
    UPDATE = auto()  # change a file that must already exist


_MAX_FOLDERS = 8
_BEFORE_THE_CODE = -1
_STREAMS = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"}
_TOP = frozenset({"."})
_NORMAL = re.compile(rf"(?:[\w{NAME}][\w.{NAME}-]*+/?)++(?<!/)")  # needs no normalising
_REMOTE = re.compile(rf"\s*([\w+.:{DATA}-]{{1,40}}://|/dev/(tcp|udp)/|\\\\\w)")
_OUTSIDE = re.compile(r"/|~|\.\.(/|$)|[A-Za-z]:[\\/]|\.\.\\|file:")
_SECRET = re.compile(
    rf"""(^|/)(
        \.env(rc|[._-][^/]*)? | [^/]+\.(env|pem|key|p12|pfx|jks|kdbx|keytab|tfstate|tfvars)
        | \.(aws|azure|ssh|gnupg|kube|docker|config|kaggle|git|streamlit|secrets?)
        | \.(netrc|pgpass|npmrc|pypirc|htpasswd|boto|s3cfg|my\.cnf|gitconfig|\w+_history)
        | \.[^/]*(token|credential|password|secret|key)[^/]* | \.[^/]{{0,3}}{NAME}[^/]*
        | id_(rsa|dsa|ecdsa|ed25519) | kubeconfig | kaggle\.json | environ
        | ([\w-]*[_-])?(credentials?|creds|secrets?|passwords?|(api|access|private)[_-]?keys?
            |token|service[_-]?account([_-]key)?)(\.(json|ya?ml|toml|ini|cfg|conf|txt))?
    )(/|$)""",
    re.VERBOSE | re.IGNORECASE,
)
# `_SECRET` is slow, and can match an ASCII name only if this is found in its lower case.
_HINT_OF_A_SECRET = re.compile(
    r"^\.|/\.|env|pem|key|p12|pfx|jks|kdbx|tf|id_|kube|kaggle|cred|secret|pass|token|serv"
)
_ELSEWHERE = re.compile(r"\w{2,10}://|/\w+/|\.\./|~/")
_SOUGHT_SECRET = re.compile(r"\.(env|pem|key)\b|id_rsa|credential|secret")
_RUNS_BY_ITSELF = re.compile(
    r"(^|/)((site|user)customize\.py|[^/]+\.(pth|pyc|so)|\.(bashrc|bash_profile|profile|zshrc)"
    r"|matplotlibrc|pip\.conf)$"
)
_ENDS_OF_THOSE = (".py", ".pth", ".pyc", ".so", "rc", "profile", ".conf", "\n")  # a fast first look


class Files:
    def __init__(self, report: Report, workspace: Workspace | None) -> None:
        """With no workspace, an input is whatever the code reads without having made it."""
        self.report = report
        self.folders = _TOP  # every folder that may be the current one
        self.statement = 1  # counts the statements read
        # Findings that stand unless the code goes on to write the path, by path.
        self.unless_written: dict[str, list[Finding]] = {}
        self.tables: set[tuple[str, str]] = set()  # each one created, with its database
        self.times_written: defaultdict[str, int] = defaultdict(int)
        self._inputs = workspace.inputs if workspace else None
        existing = workspace.manifest.files if workspace else ()
        self._secrets = [entry.path for entry in existing if _is_secret(entry.path)]
        self._names_elsewhere = False
        self._read: set[str] = set()
        self._listed: set[str] = set()
        self._made: dict[str, int] = {}
        self._written: set[str] = set()

    def touch(self, pattern: str, access: Access) -> None:
        for path in self.resolve(pattern):
            if access is Access.READ:
                if NAME in path:
                    self._check_matches(path)
                made = self._made.get(path)
                # A file opened for writing in the statement that reads it is emptied, not made.
                is_emptied = made in (self.statement, _BEFORE_THE_CODE)
                if is_emptied or made is None:
                    self._read.add(path)
                if is_emptied:
                    self._write(path, access)
            elif access is not Access.LOOK:
                if access is Access.UPDATE and path not in self._made:
                    self._read.add(path)
                self._write(path, access)
            elif NAME in path:
                self._listed.add(path)

    def note_text(self, text: str) -> None:
        if _ELSEWHERE.match(text):
            self._names_elsewhere = True

    def check_search(self, wanted: Iterable[str]) -> None:
        """Names that the code picks out of a folder's listing."""
        for text in filter(_SOUGHT_SECRET.search, wanted):
            message = f"Looks for files named like {quote(text)}, which may hold secrets."
            self.report.flag(Category.ENVIRONMENT, message)

    def change_existing(self, pattern: str) -> None:
        """A change to something in the file that this code did not put there."""
        for path in self.resolve(pattern):
            self._read.add(path)
            self._write(path, Access.UPDATE)

    def note_existing(self, globs: Iterable[str]) -> None:
        """Whatever a shell glob matches was there before."""
        for pattern in globs:
            for here in self.folders:
                self._listed.add(posixpath.normpath(f"{here}/{pattern}"))

    def resolve(self, pattern: str) -> list[str]:
        """The workspace paths that a pattern may mean. Any other meaning is flagged."""
        self.report.spend(4 * len(self.folders) + len(pattern) // 20)
        if pattern in _STREAMS:
            return []
        is_normal = self.folders == _TOP and _NORMAL.fullmatch(pattern)
        if is_normal and not _is_secret(pattern):
            return [pattern]
        if is_normal or pattern.startswith(("~", "file:")) or _REMOTE.match(pattern):
            paths = {pattern}
        else:
            paths = {_normalise(posixpath.join(here, pattern)) for here in self.folders}
        unknown = OPAQUE in pattern
        if DATA in pattern and not unknown:
            relative = _normalise(pattern)
            # Text that analysis lost sight of may be the address or folder that the code spelt out.
            is_suspect = self._names_elsewhere and relative.startswith(DATA)
            unknown = is_suspect or _starts_unknown(relative)
        return [path for path in sorted(paths) if self._is_ordinary(path, unknown)]

    def may_be_in(self, folders: Iterable[str]) -> None:
        self.folders = self.folders.union(folders)
        if len(self.folders) > _MAX_FOLDERS:
            raise TooComplex

    def copy(self, source: str, target: str, *, whole_folder: bool = False) -> None:
        self.touch(source, Access.READ)
        self.touch(target, Access.WRITE)
        if not posixpath.splitext(target)[1]:
            self.touch(posixpath.join(target, posixpath.basename(source)), Access.WRITE)
        if whole_folder:
            self.touch(posixpath.join(target, NAME), Access.WRITE)

    def unpack_into(self, folder: str) -> None:
        """An archive decides its own file names, so no script there can be trusted afterwards."""
        self._written.update(
            posixpath.normpath(posixpath.join(path, DATA)) for path in self.resolve(folder)
        )

    def save_block(self, pattern: str) -> str | None:
        """A `# filename:` comment is a write whose content is known. Gives the path."""
        self.touch(pattern, Access.WRITE)
        for path in self.resolve(pattern):
            self._written.discard(path)
            self._made[path] = 0 if path.endswith((".py", ".sh")) else _BEFORE_THE_CODE
            return path
        return None

    def distrust(self, path: str) -> None:
        self._written.add(path)

    def may_have_written(self, path: str) -> bool:
        self.report.spend(len(self._written))
        return any(
            written == path or (not patterns.is_known(written) and patterns.matches(written, path))
            for written in self._written
        )

    def footprint(self) -> object:
        """Differs whenever reading the same code again could find something new."""
        return self.folders, len(self._written)

    def may_be_input(self, path: str) -> bool:
        return path not in self._made if self._inputs is None else self._is_input(path)

    def _is_ordinary(self, path: str, unknown: bool) -> bool:
        if _REMOTE.match(path) and not path.startswith("file:"):
            self.report.flag(Category.NETWORK, f"Connects to {quote(path)}.")
        elif _is_secret(path):
            self.report.flag(Category.ENVIRONMENT, f"Uses {quote(path)}, which may hold secrets.")
        elif _OUTSIDE.match(path):
            message = f"Uses {quote(path)}, which is outside the workspace."
            self.report.flag(Category.OUTSIDE_WORKSPACE, message)
        elif unknown:
            self.report.flag(Category.UNRECOGNISED, "Uses a path that is only known at run time.")
        else:
            return UNUSED not in path
        return False

    def _check_matches(self, pattern: str) -> None:
        self.report.spend(len(self._secrets))
        for secret in self._secrets:
            if patterns.matches(pattern, secret):
                message = f"May read {quote(secret)}, which may hold secrets."
                self.report.flag(Category.ENVIRONMENT, message)
                return

    def _write(self, path: str, access: Access) -> None:
        if path.endswith(_ENDS_OF_THOSE) and _RUNS_BY_ITSELF.search(path[-300:]):
            message = f"Writes {quote(path)}, which programs load without being asked."
            self.report.flag(Category.DYNAMIC_CODE, message)
        if self._is_input(path):
            verb = "Overwrites" if access is Access.WRITE else "Changes"
            self.report.flag(Category.DESTRUCTIVE, f"{verb} the input {quote(path)}.")
        elif access is Access.WRITE:
            self._made.setdefault(path, self.statement)
        self._written.add(path)
        self.times_written[path] += 1
        self.unless_written.pop(path, None)

    def _is_input(self, path: str) -> bool:
        if self._inputs is None and (path in self._read or path in self._listed):
            return True
        inputs = self._read if self._inputs is None else self._inputs
        if patterns.is_known(path):
            return path in inputs
        # `f"{region}.csv"` could equal any CSV's name. It counts only if it was read as well.
        if DATA in path and path not in self._read:
            return False
        self.report.spend(len(inputs))
        return any(patterns.is_known(name) and patterns.matches(path, name) for name in inputs)


def _is_secret(path: str) -> bool:
    end = path[-300:]
    plain = end.replace(NAME, "*")
    if plain.isascii() and not _HINT_OF_A_SECRET.search(plain.lower()):
        return False
    return _SECRET.search(end) is not None


def _normalise(path: str) -> str:
    path = posixpath.normpath(path)
    return "." if path == WORKSPACE else path.removeprefix(WORKSPACE + "/")


def _starts_unknown(path: str) -> bool:
    """Whether data alone decides the first part, which could then be `/`, `..` or a URL."""
    first = path.partition("/")[0]
    return DATA in first and not first.strip(DATA + ".")
