import hashlib

import pytest

from approvals.policy.analysis import analyse
from approvals.policy.findings import Workspace
from sandbox.blocks import Block, Language
from sandbox.manifest import Entry, Manifest, Owner


@pytest.fixture
def workspace_of():
    def build(files, inputs=()):
        content = {
            path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()
        }
        entries = [
            Entry(
                path,
                size=len(data),
                sha256=hashlib.sha256(data).hexdigest(),
                owner=Owner.USER if path in inputs else Owner.SESSION,
            )
            for path, data in content.items()
        ]
        return Workspace(Manifest.of(entries), frozenset(inputs), lambda e: content[e.path])

    return build


@pytest.fixture
def found():
    """The line and category of each finding in one block."""

    def find(code, workspace=None, language=Language.PYTHON, **options):
        findings = analyse([Block(language, code)], workspace, **options).findings
        return sorted({(finding.line, finding.category.value) for finding in findings})

    return find
