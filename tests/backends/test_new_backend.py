"""A new backend is one folder and one line. Here a real console gets one, in a copy of sandbox/."""

import os
import shutil
from pathlib import Path

import pytest

import sandbox
from tests.backends.containerless import console_without_docker
from tests.backends.contract import Offered
from tests.rig.console import id_in

pytestmark = pytest.mark.slow

TOY = 'backend = "toy"\nrehearsal = false\n'
TABLE = "[toy]\nroom = '<b>\"attic'\nshelf = 3\n"
ROOM = "&lt;b&gt;&quot;attic"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("toy"), Path(sandbox.__file__).parent
    backends = shutil.copytree(source, folder / "code/sandbox") / "backends"
    shutil.copytree(Path(__file__).parent / "toy", backends / "toy")
    registry, line = backends / "registry.py", '    "sandbox.backends.toy.description:Toy",'
    registry.write_text(registry.read_text().replace("\n)\n", f"\n{line}\n)\n", 1))
    path = os.pathsep.join(map(str, (folder / "code", source.parent)))
    console = console_without_docker(folder, PYTHONPATH=path, PYTHONSAFEPATH="1")
    try:
        yield console.start()
    finally:
        console.close()


def add(console, text):
    file = console.data.parent / "ours.toml"
    file.write_text(f"version = 1\n{text}")
    return console.command("profile", "add", file)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (TOY, "toy: Add this table, with `room`."),
        (TOY + TABLE + "lid = true", "toy.lid: Unknown key. The keys are room, shelf."),
        (TOY + "[toy]\nroom = 'attic'\nshelf = 10", "toy.shelf: Input should be less than"),
        ('backend = "toy"\n' + TABLE, "toy: Set `rehearsal = false`."),
        ("rehearsal = false\n" + TABLE, 'toy: This table needs `backend = "toy"`.'),
        (TOY + TABLE + "[limits]\nmax_timeout = 91", "limits.max_timeout: Toy allows 90 s a run."),
        (TOY + TABLE + "[limits]\ncpus = 2", "limits.cpus: The toy backend cannot apply it."),
        (TOY + TABLE + "[network]\nhosts = ['a.example:443']", "Only the docker backend grants"),
    ],
)
def test_its_settings_are_checked(console, text, complaint):
    added = add(console, text)

    assert added.exit_code == 1
    assert complaint in added.stderr


async def test_it_runs_code_and_pages_show_its_words_as_text(console):
    assert add(console, TOY + TABLE).exit_code == 0
    team = Offered(console, "ours", "toy").team()
    async with team.session(profile="ours") as session:
        result = await session.run("print(6 * 7)")

    path = f"/requests/{id_in(result.url)}/"
    request, record, admin = [
        (await team.admin.get(page)).text
        for page in (path, f"{path}record", f"/admin/{team.name}/")
    ]
    assert result.output == "42\n"
    assert f"<dd>Unplugged in <bdi>{ROOM}</bdi> &lt;today&gt;</dd>" in request
    assert "<dt>Memory</dt><dd>What &lt;fits&gt;</dd>" in request
    assert "<dt>&lt;Shelf&gt;</dt><dd>3</dd>" in request
    assert "<strong>Not contained.</strong> The box has no &lt;lid&gt;." in request
    # Its description leaves this one out.
    assert "<strong>Not bound.</strong> The code runs outside" in request
    assert "It was started in a &lt;toy&gt; box" in record
    assert f'On a &lt;shelf&gt; in <code title="shelf 3 of {ROOM}">{ROOM}</code>' in admin
    assert "up to 90 s a run" in admin
    assert 'shelf 3 of <b>"attic' in console.succeed("profile", "list")
