"""Of the runs that had a file, the record says which opened it."""

import pytest

pytestmark = pytest.mark.slow

READERS = [
    ("python", "print(open('upi.csv').read())"),
    ("python", "import pandas as pd\nprint(pd.read_csv('upi.csv').amount.sum())"),
    ("python", "import duckdb\nprint(duckdb.sql(\"select * from 'upi.csv'\"))"),
    ("sh", "wc -l upi.csv"),
]
OTHERS = [
    ("python", "print(1)"),
    ("python", "import os\nprint(os.path.getsize('upi.csv'))"),
    ("python", "print('upi.csv')"),
    ("python", "print(open('datasets/{}/upi.csv').read())"),
    ("sh", "ls -l"),
    ("sh", "echo 1 > made.txt"),
]


async def test_of_ten_runs_that_had_a_file_four_opened_it(team, tmp_path):
    (tmp_path / "exports").mkdir()
    for folder in (tmp_path, tmp_path / "exports"):
        (folder / "upi.csv").write_text(f"amount\n{len(folder.name)}\n")
    team.console.succeed("dataset", "add", team.name, tmp_path / "exports", "--team", team.name)
    runs = [*OTHERS[:2], *READERS[:2], *OTHERS[2:4], *READERS[2:], *OTHERS[4:]]
    stories = {}

    async with team.session(inputs=[tmp_path / "upi.csv"], datasets=[team.name]) as session:
        for language, code in runs:
            result = await session.run(code.format(team.name), language=language)
            assert result.exit_code == 0, result.output
            stories[language, code] = (await team.admin.get(f"{result.url}record")).text

    def those_that(words):
        return [run for run, story in stories.items() if f"It opened {words}" in story]

    assert those_that("<code><bdi>upi.csv</bdi></code></strong>, and no other") == READERS
    assert those_that(f"<code><bdi>datasets/{team.name}/upi.csv</bdi>") == [OTHERS[3]]
    assert len(those_that("none of the files")) == 5
