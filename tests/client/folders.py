"""A work_dir with its ledger, and a stand-in for the console's workspace."""

import hashlib
import io
import tarfile

from mayrun._files.ledger import Ledger
from mayrun._files.selection import Selection
from mayrun._files.uploads import pack
from mayrun._models import Change, Entry, Limits, Settings, as_strings

LIMITS = Limits(code_bytes=0, file_bytes=2**20, workspace_bytes=2**22, files=100)
FOLDER, GONE = object(), None
# A folder, a run that makes every kind of change to it, and the result.
BEFORE = {"edited": "1", "moved": "2", "was-file": "3", "was-folder/inner": "4", "old/gone": "5"}
RUN = {
    "was-folder/inner": GONE,
    "was-folder/": GONE,
    "was-file": GONE,
    "old/gone": GONE,
    "old/": GONE,
    "moved": GONE,
    "archive": FOLDER,
    "archive/moved": "2",
    "edited": "6",
    "was-file/inner": "7",
    "was-folder": "8",
}
AFTER = {name: text for name, text in RUN.items() if isinstance(text, str)}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def changes_and_archive(files):
    """`files` has a text, FOLDER or GONE for each path. A deleted folder's path ends in a slash."""
    changes, archive = [], io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, text in files.items():
            kind = "folder" if text is FOLDER or name.endswith("/") else "file"
            how = "deleted" if text is GONE else "new"
            change = Change(change=how, path=name.rstrip("/"), kind=kind)
            if isinstance(text, str):
                member = tarfile.TarInfo(name)
                member.size = change.size = len(text.encode())
                change.sha256 = hashlib.sha256(text.encode()).hexdigest()
                tar.addfile(member, io.BytesIO(text.encode()))
            changes.append(change)
    archive.seek(0)
    return changes, archive


class Opened:
    def __init__(self, work_dir=None, **lists):
        lists = {key: as_strings(paths) for key, paths in lists.items()}
        settings = Settings("", work_dir=work_dir and str(work_dir), **lists)
        self.ledger = Ledger(Selection.of(settings))
        self.sent = self._send(self.ledger.first_upload())

    def send(self, inputs=(), refused=()):
        return self._send(self.ledger.next_upload(inputs, refused))

    def bring_back(self, files, *, is_whole=False):
        changes, archive = changes_and_archive(files)
        news = self.ledger.news(changes, is_whole=is_whole)
        self.ledger.bring_back(news, self.ledger.plan(news), archive)

    def _send(self, upload):
        """Return the text of each file sent, and GONE for each path that is only deleted."""
        archive, entries, sent = io.BytesIO(), [], {}
        pack(upload, LIMITS, archive)
        archive.seek(0)
        with tarfile.open(fileobj=archive) as tar:
            for member in tar:
                if "MAYRUN.deleted" in member.pax_headers:
                    sent[member.name] = GONE
                elif member.isdir():
                    entries.append(Entry(path=member.name, kind="folder"))
                else:
                    content = tar.extractfile(member).read()
                    sha256 = hashlib.sha256(content).hexdigest()
                    entries.append(Entry(path=member.name, kind="file", sha256=sha256))
                    sent[member.name] = content.decode()
        self.ledger.note_sent(upload, entries)
        return sent
