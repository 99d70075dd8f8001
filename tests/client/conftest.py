import pytest

from tests.client.folders import BEFORE, fill


@pytest.fixture
def work(tmp_path):
    return fill(tmp_path / "work", BEFORE)
