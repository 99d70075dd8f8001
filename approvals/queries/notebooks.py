"""A session's runs as a Jupyter notebook, in nbformat 4.5. No output of it is active content."""

import base64
import json
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from django.utils.html import format_html, format_html_join

from approvals.files.store import TeamFiles
from approvals.models import Execution, Session
from approvals.queries.masks import SHOWN_LENGTH, Mask
from sandbox.blocks import Block, Language
from sandbox.profiles import MIB

PICTURES, PICTURE_BYTES = 12, 5 * MIB

_PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif"}
_NEW_KERNEL = "**A new kernel began here.** The cells below had none of the state from above."
_ERASED = "**A cell ran here, and was erased.**"

Json = dict[str, Any]


def chunks(session: Session) -> Iterator[bytes]:
    """Written cell by cell, because a session's pictures can be large."""
    metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "language_info": {"name": "python"},
        "title": session.title,
        "mayrun": {"version": 1, "session": str(session.id)},
    }
    opening = json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": metadata})
    yield opening.removesuffix("}").encode() + b', "cells": ['
    for index, cell in enumerate(_cells(session)):
        yield (b",\n" if index else b"\n") + json.dumps(cell | {"id": f"cell-{index}"}).encode()
    yield b"\n]}\n"


def _cells(session: Session) -> Iterator[Json]:
    mask = Mask(session)
    code = Execution.objects.filter(request__session=session, request__is_file_operation=False)
    ran = code.exclude(ended_at=None)
    for index, key in enumerate(list(ran.order_by("started_at").values_list("id", flat=True))):
        run = ran.select_related("request", "verdict__revision").get(id=key)
        before = (run.verdict.kernel or {}).get("cells", 0)
        if index and not before:
            yield _note(_NEW_KERNEL)
        if not (blocks := run.verdict.revision.blocks):
            yield _note(_ERASED)
        about = {"request": str(run.request_id), "status": run.request.status}
        for number, block in enumerate(blocks, 1):
            yield {
                "cell_type": "code",
                "execution_count": before + 1,
                "metadata": {"mayrun": about | {"exit_code": run.exit_code}},
                "source": mask.words(_source(block)),
                # A run has one output for all its blocks.
                "outputs": list(_outputs(run, mask)) if number == len(blocks) else [],
            }


def _note(text: str) -> Json:
    return {"cell_type": "markdown", "metadata": {}, "source": text}


def _source(block: Block) -> str:
    return "%%bash\n" * (block.language is Language.SHELL) + block.code.removesuffix("\n")


def _outputs(run: Execution, mask: Mask) -> Iterator[Json]:
    notices = mask.data("".join(f"{notice}\n" for notice in run.notices))
    for name, text in (("stdout", mask.output(run, SHOWN_LENGTH)), ("stderr", notices)):
        if text:
            yield {"output_type": "stream", "name": name, "text": text}
    for table in map(mask.table, run.tables):
        head, body = _rows("th", table["head"]), _rows("td", table["body"])
        html = format_html("<table><thead>{}</thead><tbody>{}</tbody></table>", head, body)
        yield _display("text/html", html, "A table")
    typed = (
        (entry, _PICTURES.get(PurePosixPath(entry.path).suffix.lower())) for entry in run.written
    )
    pictures = [(entry, kind) for entry, kind in typed if kind and entry.size <= PICTURE_BYTES]
    for entry, kind in pictures[:PICTURES]:
        picture = TeamFiles(run.request.team_id).read(entry.sha256)
        yield _display(kind, base64.b64encode(picture).decode(), mask.data(entry.path))


def _rows(tag: str, rows: list[list[str]]) -> str:
    cells = (format_html_join("", f"<{tag}>{{}}</{tag}>", zip(row)) for row in rows)
    return format_html_join("", "<tr>{}</tr>", zip(cells))


def _display(kind: str, value: str, name: str) -> Json:
    data = {kind: value, "text/plain": name}
    return {"output_type": "display_data", "metadata": {}, "data": data}
