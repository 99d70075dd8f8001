"""There is no screen, so whatever code shows becomes a file in the workspace."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path
    from typing import Any

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


class Pictures:
    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._last_shown: Any = None

    def new_path(self, suffix: str) -> Path:
        from itertools import count
        from pathlib import Path

        names = (Path(self._workspace, f"figure-{number}.{suffix}") for number in count(1))
        return next(name for name in names if not os.path.lexists(name))

    def save(self, picture: bytes | str, suffix: str) -> None:
        """Jupyter's formats give bytes, or those in base 64."""
        from base64 import b64decode

        data = picture if isinstance(picture, bytes) else b64decode(picture)
        self.new_path(suffix).write_bytes(data)

    def patch_pillow(self, module: Any) -> None:
        def show(image: Any, title: str | None = None) -> None:
            plain = image if image.mode in _PNG_MODES else image.convert("RGB")
            plain.save(self.new_path("png"))

        module.Image.show = show

    def patch_plotly(self, io: Any) -> None:
        def show(fig: Any, *_: object, **__: object) -> None:
            # With plotly.js inside it, each page would take 5 MB.
            io.write_html(fig, path := self.new_path("html"), include_plotlyjs="cdn")
            print(f"The chart is saved as {path.name}. For a picture, draw it with matplotlib.")

        io.show = show

    def patch_pyplot(self, pyplot: Any) -> None:
        """Showing a figure saves it, unless the code saves a picture of it itself."""
        from functools import wraps

        save_figure, save_current = pyplot.Figure.savefig, pyplot.savefig

        @wraps(pyplot.show)
        def show(*_: object, block: bool | None = None) -> None:
            for number in pyplot.get_fignums():
                if not _is_blank(figure := pyplot.figure(number)):
                    self._last_shown = figure
                    self._show(figure, save_figure)
            if block is not False:
                pyplot.close("all")  # as closing the windows would

        @wraps(save_figure)
        def save_and_note(figure: Any, fname: Any, *args: Any, **options: Any) -> None:
            # After show(), any call of pyplot's starts a new figure, and the file would be blank.
            if self._last_shown and figure.canvas.manager and _is_blank(figure):
                figure = self._last_shown
            save_figure(figure, fname, *args, **options)
            self._note_saved(figure, fname)

        @wraps(save_current)
        def save_current_or_shown(*args: Any, **options: Any) -> None:
            shown = None if pyplot.get_fignums() else self._last_shown
            (shown.savefig if shown else save_current)(*args, **options)

        pyplot.show, pyplot.savefig = show, save_current_or_shown
        pyplot.Figure.savefig = save_and_note
        pyplot.Figure.show = lambda figure, warn=True: self._show(figure, save_figure)

    def _show(self, figure: Any, save: Callable[..., None]) -> None:
        if getattr(figure, "_mayrun_saved", False):
            return
        if not hasattr(figure, "_mayrun_picture"):
            figure._mayrun_picture = self.new_path("png")
        save(figure, figure._mayrun_picture, bbox_inches="tight")

    def _note_saved(self, figure: Any, target: object) -> None:
        from pathlib import Path

        if not isinstance(target, (str, os.PathLike)):
            return
        path = Path(target).resolve()
        if path.is_relative_to(self._workspace) and path.suffix.lower() in ("", *_PICTURE_SUFFIXES):
            figure._mayrun_saved = True
            if (shown := getattr(figure, "_mayrun_picture", path)) != path:
                shown.unlink(missing_ok=True)


def _is_blank(figure: Any) -> bool:
    return len(figure.get_children()) == 1  # its background
