import asyncio
import hashlib

import pytest

from tests.rig.team import Team

AWKWARD = b"\xef\xbb\xbfa;b\r\n" + bytes(range(256))


@pytest.fixture
def trusting(console):
    return Team(console, "allow-all")


async def test_inputs_and_results_pass_byte_for_byte(trusting, tmp_path):
    (tmp_path / "売上 1.csv").write_bytes(AWKWARD)
    (tmp_path / "more/empty").mkdir(parents=True)

    async with trusting.session(inputs=[tmp_path / "売上 1.csv", tmp_path / "more"]) as session:
        result = await session.run("sha256sum 売上*; cp 売上* more/empty/copy", "sh")

    assert result.output.startswith(hashlib.sha256(AWKWARD).hexdigest())
    assert list(result.files) == ["more/empty/copy"]
    assert await result.files["more/empty/copy"].read() == AWKWARD
    assert (await trusting.auditor.get(f"{result.url}changes/0")).content == AWKWARD
    assert (await trusting.auditor.get(f"{result.url}workspace/0")).content == AWKWARD


async def test_a_run_reports_only_what_it_changed(session):
    await session.run("echo 1 > old; echo 1 > edited; echo 1 > gone", "sh")

    result = await session.run("echo 2 > edited; rm gone; echo 1 > new", "sh")

    assert (list(result.files), result.deleted) == (["edited", "new"], ("gone",))


async def test_work_dir_gets_what_runs_change(trusting, tmp_path):
    (tmp_path / "was-a-folder").mkdir()
    for name in ("edited", "gone", "was-a-folder/inner"):
        (tmp_path / name).write_text("1\n")

    async with trusting.session(work_dir=tmp_path) as session:
        await session.run("echo 2 >> edited; rm -r gone was*; echo f > was-a-folder", "sh")
        await session.run("echo 3 >> edited; mkdir -p a/b; echo x > a/run; chmod +x a/run", "sh")

    names = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*"))
    assert names == ["a", "a/b", "a/run", "edited", "was-a-folder"]
    assert (tmp_path / "edited").read_text() == "1\n2\n3\n"
    assert (tmp_path / "a/run").stat().st_mode & 0o100


async def test_sessions_do_not_see_each_others_files(trusting):
    async with trusting.session() as one, trusting.session() as other:
        await one.run("echo secret | tee here /tmp/there", "sh")

        assert (await other.run("ls . /tmp", "sh")).output == ".:\n\n/tmp:\n"


async def test_requests_sent_at_once_take_turns(session):
    results = await asyncio.gather(*(session.run("echo >> n; wc -l < n", "sh") for _ in range(4)))

    assert sorted(result.output for result in results) == ["1\n", "2\n", "3\n", "4\n"]


async def test_the_model_gets_the_ends_of_long_output_and_the_record_all_of_it(trusting):
    async with trusting.session() as session:
        result = await session.run("seq 200000", "sh")

    assert len(result.output) <= 20_000
    assert (result.output[:4], result.output[-7:]) == ("1\n2\n", "200000\n")
    assert "the middle of 1,288,895 bytes is cut" in result.output
    assert len((await trusting.auditor.get(f"{result.url}output")).text.split()) == 200_000


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_the_largest_workspace_goes_in_and_comes_back(trusting, tmp_path):
    for number in range(9_999):
        (tmp_path / f"part-{number}").write_text(str(number))
    with (tmp_path / "large").open("wb") as large:
        large.truncate(256 * 2**20 - 1)

    async with trusting.session(work_dir=tmp_path, timeout=300) as session:
        result = await session.run("for f in *; do printf x >> $f; done", "sh")

    assert (result.exit_code, len(result.files)) == (0, 10_000)
    assert (tmp_path / "part-9998").read_text() == "9998x"
    assert (tmp_path / "large").stat().st_size == 256 * 2**20
