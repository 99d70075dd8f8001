import signal

import pytest
from django.core.cache import cache

from tests.rig.cast import Cast
from tests.rig.console import COLD, LiveConsole
from tests.rig.team import Team

pytest.register_assert_rewrite("tests.backends.contract")

# A shell's background job ignores Ctrl-C, and so would the programs that tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Keyed sessions save their ledgers there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def cast(db, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"
    settings.MAYRUN_SIGNING_KEY = tmp_path / "signing-key"
    cache.clear()
    return Cast()


@pytest.fixture(scope="session")
def console(tmp_path_factory):
    """One console for the tests that leave it running. Whatever they do, its record must verify."""
    console = LiveConsole(
        tmp_path_factory.mktemp("console"), CONSOLE_SECRET="s3cret", **COLD
    ).start()
    yield console
    try:
        console.succeed("audit", "verify")
        assert "Traceback" not in console.log.read_text()
    finally:
        console.close()


@pytest.fixture
def own_console(tmp_path_factory):
    """Makes consoles that a test may kill or set up differently."""
    made = []

    def make(**environment):
        made.append(LiveConsole(tmp_path_factory.mktemp("console"), **COLD | environment))
        return made[-1]

    yield make
    for console in made:
        console.close()


@pytest.fixture
def team(console):
    return Team(console)


@pytest.fixture
async def session(console):
    """An open session in which all code runs unasked."""
    async with Team(console, "allow-all").session() as session:
        yield session
