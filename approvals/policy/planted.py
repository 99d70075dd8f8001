"""Files that the tools on a user's machine would run or obey, merely because they are there."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from approvals.policy.python.reader import INSTALLED
from sandbox.manifest import Change, Entry, Manifest, Owner

# By what reads them. Each is matched against the file's name, in lower case.
_NAMES = {
    "build tools run it": r"""
        (gnu)?makefile(\.(am|in|pl))? | .*\.(mk|mak|cmake|gradle|bazel|bzl|ninja|gemspec|nix)
        | .*\.(gradle\.kts|csproj|vbproj|fsproj|vcxproj|sln|props|targets|tf) | cmakelists\.txt
        | (just|rake|gem|pod|brew|proc|vagrant|tilt|snake|earth|docker|container|pip)file(\..*)?
        | .*\.dockerfile | (docker-)?compose(\..*)?\.ya?ml | taskfile\.ya?ml | sconstruct
        | sconscript | meson\.build | configure(\.ac)? | gradlew | mvnw | gradle.*\.properties
        | build\.(rs|xml|sbt|zig) | pom\.xml | binding\.gyp | (setup|noxfile|fabfile|dodo)\.py
        | (manage|tasks|hatch_build|conanfile|gunicorn\.conf)\.py | (gulp|grunt)file\..*
        | .*\.config\.[cm]?[jt]s | [jt]sconfig(\..*)?\.json | dvc\.yaml | dbt_project\.yml
        """,
    "package managers obey it": r"""
        (pyproject|cargo|uv|poetry|pixi|mise|hatch|pdm|bunfig|rust-toolchain)\.toml | setup\.cfg
        | (.*[-_])?(requirements|constraints)([-_.](dev|test|docs|ci|lock|prod))?\.(txt|in)
        | environment\.ya?ml | (package(-lock)?|composer|deno|npm-shrinkwrap)\.json
        | (uv|poetry|pdm|pixi|yarn|cargo|composer|renv|flake)\.lock | pnpm-.*\.yaml
        | pylock.*\.toml | go\.(mod|sum|work) | pip\.(conf|ini) | pyvenv\.cfg | nuget\.config
        """,
    "test runners and linters run it": r"""
        conftest\.py | test_.*\.py | .*_test\.(py|go) | tests?\.py | .*\.(test|spec)\.[cm]?[jt]sx?
        | (pytest|tox|mypy)\.(ini|toml) | pylintrc | ruff\.toml | lefthook\.ya?ml
        """,
    "CI services run it": r"""
        jenkinsfile(\..*)? | (azure-pipelines|bitbucket-pipelines|cloudbuild|buildspec)\.ya?ml
        | (appveyor|action|mkdocs|serverless)\.ya?ml | netlify\.toml | vercel\.json | codeowners
        """,
    "editors and coding agents obey it": r"""
        (agents?|claude|gemini|qwen|copilot-instructions|skill)(\.(local|override))?\.md
        | (mcp|opencode|devcontainer|pyrightconfig|claude_desktop_config)\.jsonc?
        | .*\.(code-workspace|sublime-project|rproj|mdc) | oai_config_list.*
        """,
    "Python loads it unasked": r"""
        (site|user)customize\.py | .*\.(pth|egg-link|py[cod]|so)
        | matplotlibrc | entry_points\.txt | (ipython|jupyter)_.*config\.(py|json)
        """,
    "the system runs it by its name": r"""
        .*\.(exe|com|bat|cmd|ps1|vbs|wsf|hta|scr|msi|dll|dylib|lnk|scf|url|desktop|command)
        | desktop\.ini | autorun\.inf
        """,
    "backups and uploads skip a folder that has it": r"cachedir\.tag",
}
_RULES = [(why, re.compile(names, re.VERBOSE | re.DOTALL)) for why, names in _NAMES.items()]
_TOOL_FOLDERS = {"node_modules", "site-packages", "conda-meta", "__pycache__", "__pypackages__"}
# Windows' short name for a dot-path drops the dot: `GIT~1` is `.git`.
_SHORT_NAME = re.compile(r"[^.]{1,6}~\d(\..{1,3})?")
# Beyond the sandbox's own: what a host often has, and what its libraries import if they find it.
_LIBRARIES = frozenset(
    """
    aiohttp annotationlib anthropic anyio attr attrs autogen autogen_agentchat autogen_core
    autogen_ext backports bcrypt black boto3 botocore bottleneck brotli brotlicffi bs4 cchardet
    certifi cffi chardet charset_normalizer click colorama compression coverage cryptography cython
    dateutil defusedxml django docker dotenv fastapi flask fsspec gevent google greenlet h11 h2
    html5lib httpcore httpx idna ipykernel ipython jinja2 keyring langchain local_settings lxml lz4
    markupsafe mayrun mcp msgpack msvcrt mypy numba numexpr openai openssl org orjson packaging
    pluggy psutil pydantic pygments pytest pytz rich simplejson six sniffio socks socksio sqlalchemy
    tensorflow tiktoken toml tomli torch tqdm transformers trio typing_extensions ujson uvloop
    websockets wheel yaml zstandard
    """.split()  # noqa: SIM905 (a list of strings would take a line each)
)
_TAKEN = _LIBRARIES | {name.lower() for name in INSTALLED}


class OwnCode:
    """The user's own modules and programs that bear on some changes. Names are in lower case."""

    def __init__(self, workspace: Manifest, changes: Sequence[Change]) -> None:
        self._workspace, entries = workspace, [change.entry for change in changes]
        same = workspace.with_contents(entry.sha256 for entry in entries if entry.executable)
        self.programs = {e.sha256 for e in same if e.executable and e.owner is not Owner.SESSION}
        # The hashes of those with each name.
        self.modules: defaultdict[str, set[str]] = defaultdict(set)
        names = {_module_name(_parts_of(entry)) for entry in entries} - {""}
        for entry in workspace.find(_own_module, names):
            self.modules[_own_module(entry)].add(entry.sha256)

    @cached_property
    def folders(self) -> set[str]:
        paths = (entry.path.lower() for entry in self._workspace.select(_is_own_python))
        return {"/".join(above.parts) for path in paths for above in PurePosixPath(path).parents}


def _is_own_python(entry: Entry) -> bool:
    return entry.owner is not Owner.SESSION and entry.path.lower().endswith(".py")


def _own_module(entry: Entry) -> str:
    return _module_name(entry.path.lower().split("/")) if _is_own_python(entry) else ""


def _parts_of(entry: Entry) -> list[str]:
    """As the laxest host reads it: Windows splits at `\\`, and drops streams and trailing dots."""
    return [part.partition(":")[0].rstrip(". ") for part in re.split(r"[/\\]", entry.path.lower())]


def why_planted(change: Change, own: OwnCode) -> str:
    """Empty for an ordinary file."""
    entry, parts = change.entry, _parts_of(change.entry)
    # An archive from a Mac is full of these, and nothing runs them.
    is_inert = parts[-1] == ".ds_store" or ("__macosx" in parts and parts[-1].startswith("._"))
    if any(
        p.startswith(".") or _SHORT_NAME.fullmatch(p) for p in parts[: -1 if is_inert else None]
    ):
        return "tools keep their settings and hooks in hidden paths"
    if _TOOL_FOLDERS.intersection(parts[:-1]):
        return "programs load their libraries from that folder"
    for why, names in _RULES:
        if names.fullmatch(parts[-1]):
            return why
    # A change to a file of the user's has its own rule. Releasing a run's file frees no later one.
    theirs = change.before if change.before and change.before.owner is not Owner.SESSION else None
    module = _module_name(parts)
    if not theirs and module and (module in _TAKEN or own.modules[module] - {entry.sha256}):
        return f"Python could load it in place of the module `{module}`"
    if not theirs and parts[-1] == "__init__.py" and "/".join(parts[:-1]) in own.folders:
        return "Python runs it before the user's own code in that folder"
    was_a_program = entry.sha256 in own.programs or (theirs and theirs.executable)
    return "it is marked as a program" if entry.executable and not was_a_program else ""


def _module_name(parts: Sequence[str]) -> str:
    """What an import would call the file, from its own folder. Empty if it is no module."""
    if parts[-1] == "__init__.py":
        return parts[-2] if len(parts) > 1 else ""
    return parts[-1].removesuffix(".py") if parts[-1].endswith(".py") else ""
