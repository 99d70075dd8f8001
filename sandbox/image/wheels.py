"""The image's Python packages, which uv fetches on the host for the image's platform."""

import shutil
import sys
from importlib.metadata import distributions
from pathlib import Path

from sandbox.image.builder import ImageBuildFailed, run_tool

PYTHON_VERSION = "3.11"  # the grammar that the policy parses
WANTED = Path(__file__).with_name("requirements.in")
PINS = Path(__file__).with_name("requirements.txt")
# Thousands of files that no run reads: tests, C++ headers and the stubs for completion.
# numpy keeps its tests, since some of its versions import from them.
LEFT_OUT = (
    *(f"{name}/**/tests" for name in ("pandas", "pyarrow", "scipy", "sklearn")),
    *(f"{name}/**/tests" for name in ("statsmodels", "sympy", "networkx", "matplotlib")),
    "pyarrow/include",
    "jedi/third_party",
    "bin",  # these scripts name the host's interpreter
    "share",
)

_PLATFORMS = {"amd64": "x86_64-manylinux_2_36", "arm64": "aarch64-manylinux_2_36"}


def platform_of(architecture: str) -> str:
    if architecture not in _PLATFORMS:
        raise ImageBuildFailed(
            f"There are no pinned wheels for {architecture}. Name your own image in a profile."
        )
    return _PLATFORMS[architecture]


def install(target: Path, platform: str, extra: Path | None, scratch: Path) -> list[str]:
    """Unpack the wheels into `target`, and list them as name==version."""
    requirements: list[str | Path] = ["--requirement", PINS]
    if extra:
        # uv keeps each version in its output file, unless a requirement rules it out.
        pins = shutil.copy(PINS, scratch)
        _uv_pip(platform, "compile", WANTED, extra, "--output-file", pins)
        requirements = ["--requirement", pins, "--requirement", extra]  # which may name an index
    _uv_pip(platform, "install", "--target", target, *requirements)
    for pattern in LEFT_OUT:
        for folder in list(target.glob(pattern)):
            shutil.rmtree(folder, ignore_errors=True)
    found = distributions(path=[str(target)])
    return sorted(f"{package.name.lower()}=={package.version}" for package in found)


def _uv_pip(platform: str, *arguments: str | Path) -> None:
    run_tool(
        [
            # Neither a module nor uv's settings may come from the working directory.
            *(sys.executable, "-P", "-m", "uv", "--project", "/", "pip", *arguments),
            *("--python", sys.executable, "--python-version", PYTHON_VERSION),
            # Wheels only: building a source package would run its code on the host.
            *("--python-platform", platform, "--only-binary", ":all:"),
        ],
        failure="The Python packages could not be fetched. Check the network, and that each "
        f"requirement has a wheel for Python {PYTHON_VERSION} and agrees with {WANTED}.",
    )
