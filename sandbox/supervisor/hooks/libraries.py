"""Changes to libraries, each made as soon as its module has loaded."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

COLUMNS = 100
# No one reads the output in a terminal, so a row is not worth wrapping.
_LINE_LENGTH = 10_000


def patches(notebook: Any) -> dict[str, Callable[[Any], None]]:
    return {
        "pandas": _keep_columns,
        "numpy": lambda numpy: numpy.set_printoptions(linewidth=_LINE_LENGTH),
        "psutil": lambda psutil: vars(psutil).update(cpu_count=lambda logical=True: os.cpu_count()),
        "matplotlib.pyplot": lambda pyplot: notebook.pictures.patch_pyplot(pyplot),
        "PIL.Image": lambda image: notebook.pictures.patch_pillow(image),
        "plotly.io": lambda io: notebook.pictures.patch_plotly(io),
        "IPython.core.display_functions": lambda module: _display_as_a_script(module, notebook),
    }


def _keep_columns(pandas: Any) -> None:
    pandas.set_option("display.max_columns", COLUMNS, "display.width", _LINE_LENGTH)


def _display_as_a_script(functions: Any, notebook: Any) -> None:
    """With no shell, IPython only prints an object's name."""
    in_a_shell = functions.display

    def display(*values: object, **options: object) -> object:
        shell = sys.modules["IPython"].get_ipython()
        return (in_a_shell if shell else notebook.display)(*values, **options)

    functions.display = display
