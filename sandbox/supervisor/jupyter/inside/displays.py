"""What a cell displays: text is printed, a picture is saved, and a table is kept as text."""

from __future__ import annotations

import base64
import json
import os
import sys
from itertools import count
from pathlib import Path
from typing import Any

from sandbox.supervisor.jupyter.inside.tables import Table, tables_in

TABLES, TABLES_BYTES = 20, 128 * 1024
_PICTURES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif"}


class Displays:
    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self.tables: list[Table] = []

    def show(self, data: dict[str, Any]) -> None:
        if picture := next((kind for kind in _PICTURES if data.get(kind)), None):
            self._save(data[picture], _PICTURES[picture])
        elif text := data.get("text/markdown") or data.get("text/plain"):
            print(text)
        if isinstance(html := data.get("text/html"), str):
            for table in tables_in(html)[: TABLES - len(self.tables)]:
                if len(json.dumps([*self.tables, table])) <= TABLES_BYTES:
                    self.tables.append(table)

    def show_figures(self) -> None:
        """The hooks have made `show` save each as a file."""
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.show()

    def _save(self, picture: bytes | str, suffix: str) -> None:
        names = (Path(self._workspace, f"figure-{number}.{suffix}") for number in count(1))
        path = next(name for name in names if not os.path.lexists(name))
        path.write_bytes(picture if isinstance(picture, bytes) else base64.b64decode(picture))
