import hashlib
import uuid
from pathlib import Path

from sandbox.manifest import Entry


class FolderStore:
    """The simplest FileStore that streams."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.opened = []
        self.saved = []
        folder.mkdir(parents=True, exist_ok=True)

    def open(self, sha256):
        self.opened.append(sha256)
        return (self.folder / sha256).open("rb")

    def save(self, chunks):
        digest, draft = hashlib.sha256(), self.folder / f"draft-{uuid.uuid4()}"
        try:
            with draft.open("wb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
            draft.rename(self.folder / digest.hexdigest())
        finally:
            draft.unlink(missing_ok=True)
        self.saved.append(digest.hexdigest())
        return digest.hexdigest()

    def entry(self, path, contents, executable=False):
        return Entry(path, executable=executable, size=len(contents), sha256=self.save([contents]))
