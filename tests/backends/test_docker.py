import pytest

from tests.backends.contract import Contract, Offered


@pytest.fixture
def offered(console):
    return Offered(console, "default", "docker")


class TestDocker(Contract):
    pass
