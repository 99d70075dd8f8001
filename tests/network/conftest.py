import pytest

from tests.rig.listeners import listening


@pytest.fixture(scope="session")
def listeners():
    with listening() as started:
        yield started
