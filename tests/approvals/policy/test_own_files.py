"""The session's own files, and its scratch space, need nobody's leave."""

from dataclasses import replace

import pytest

from approvals.policy.findings import Category, EarlierCell, Surroundings, Workspace
from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language
from sandbox.manifest import Manifest, Owner

STANDARD = parse_policy(PRESETS["standard"])
IMPORTS = (
    "import glob, gzip, joblib, os, pickle, shutil, tempfile, zipfile, numpy as np, pandas as pd\n"
)
UPLOADS = ["sales.csv", "raw/q1.csv", "theirs.pkl", "models.zip", "logs.csv.gz"]
FILES = {path: path for path in [*UPLOADS, "form.csv", "mine.pkl", "out/a.png", "job.sh"]}
FILES["copy.pkl"] = FILES["theirs.pkl"]


@pytest.fixture
def workspace(workspace_of):
    plain = workspace_of(FILES, UPLOADS)
    entries = [
        replace(entry, owner=Owner.WRITABLE) if entry.path == "form.csv" else entry
        for entry in plain.manifest.entries
    ]
    return Workspace(Manifest(tuple(entries)), plain.inputs, plain.read)


def block_of(code):
    if code.startswith("$ "):
        return Block(Language.SHELL, code[2:])
    return Block(Language.PYTHON, IMPORTS + code)


@pytest.fixture
def categories(workspace):
    def judge(code, **surroundings):
        judgement = STANDARD.judge([block_of(code)], workspace, None, Surroundings(**surroundings))
        return {finding.category.value for finding in judgement.findings}

    return judge


@pytest.mark.parametrize(
    "code",
    [
        "os.remove('mine.pkl')",
        "from os import remove\nremove('never-made.txt')",
        "shutil.rmtree('out', ignore_errors=True)",
        "for f in glob.glob('out/*.png'): os.unlink(f)",
        "for n in range(200): os.remove(f'part_{n}.parquet')",
        "os.rename('out/a.png', 'chart.png')",
        "from pathlib import Path\nPath('mine.pkl').replace('out/kept.pkl')",
        "$ sort sales.csv > draft; mv draft sorted.csv",
        "$ rm -rf out *.tmp",
        "$ find out -name '*.png' -delete",
        "$ gzip mine.pkl",
        "$ cd out; rm -f *",
        "$ mkdir -p parts; cd parts; rm -f *.csv",
        "for f in glob.glob('*.png'): shutil.move(f, 'out')",
    ],
)
def test_deleting_and_moving_the_sessions_own_files_is_ordinary(categories, code):
    assert categories(code) == set()


@pytest.mark.parametrize(
    "code",
    [
        "os.remove('sales.csv')",
        "shutil.rmtree('raw')",
        "shutil.rmtree('.')",
        "shutil.rmtree('/tmp/../workspace')",
        "for f in os.listdir('.'): os.remove(f)",
        "for n in df.index: os.remove(f'raw/q{n}.csv')",
        "for n in df.index: shutil.rmtree(f'r{n}')",
        "sorted(df.path, key=os.remove)",
        "os.replace('mine.pkl', 'sales.csv')",
        "$ mv out/a.png raw/q1.csv",
        "$ mv sales.csv /tmp",
        "$ cd /tmp/build; rm -rf *",
        "$ cd absent; rm sales.csv",
        "$ rm *.csv ?.csv",
        "names = os.listdir('.')\nglob.glob('?')\nfor f in names: os.remove(f)",
        "for n in df.index: os.replace(f'out/q{n}.csv', f'raw/q{n}.csv')",
        "$ cd /tmp; rm -r ../workspace/raw",
    ],
)
def test_whatever_may_be_an_input_is_still_asked_about(categories, code):
    assert "destructive" in categories(code)


@pytest.mark.parametrize(
    ("code", "category"),
    [
        ("$ mv mine.pkl ../elsewhere", "outside-workspace"),
        ("$ mv mine.pkl .bashrc", "dynamic-code"),
        ("$ mv mine.pkl job.sh; sh job.sh", "dynamic-code"),
        ("$ mv out tools; sh tools/a.png", "dynamic-code"),
    ],
)
def test_a_move_is_judged_as_a_write_where_it_lands(categories, code, category):
    assert category in categories(code)


def test_unpacking_an_input_in_place_is_asked_about_since_it_takes_away_the_users_file(categories):
    assert categories("$ gunzip logs.csv.gz") == {"destructive"}
    assert categories("$ gunzip -k logs.csv.gz") == set()


@pytest.mark.parametrize(
    "code",
    ["df.to_csv('form.csv')", "$ sed -i s/a/b/ form.csv", "$ sort form.csv > t; mv t form.csv"],
)
def test_changing_a_writable_input_is_ordinary(categories, code):
    assert categories(code) == set()


@pytest.mark.parametrize("code", ["os.remove('form.csv')", "$ mv form.csv old.csv"])
def test_a_writable_input_is_meant_to_change_and_not_to_vanish(categories, code):
    assert categories(code) == {"destructive"}


@pytest.mark.parametrize(
    "code",
    [
        "joblib.load('mine.pkl')",
        "from joblib import dump, load\ndump(m, 'new.joblib')\nload('new.joblib')",
        "pickle.load(open('mine.pkl', 'rb'))",
        "with gzip.open('a.gz', 'wb') as f: pickle.dump(m, f)\npickle.load(gzip.open('a.gz'))",
        "df.to_pickle('/tmp/step.pkl')\npd.read_pickle('/tmp/step.pkl')",
        "np.save('labels', a)\nnp.load('labels.npy', allow_pickle=True)",
        "joblib.dump(m, 'a.tmp')\nos.replace('a.tmp', 'm.pkl')\njoblib.load('m.pkl')",
        "for n in df.fold: joblib.dump(m, f'm_{n}.pkl')\njoblib.load('m_a.pkl')",
        "for n in df.fold: joblib.load(f'fold_{n}.joblib')",
    ],
)
def test_reloading_the_sessions_own_objects_is_ordinary(categories, code):
    assert categories(code) == set()


@pytest.mark.parametrize(
    "code",
    [
        "joblib.load('theirs.pkl')",
        "joblib.load('form.csv')",
        "pd.read_pickle('copy.pkl')",
        "shutil.copy('theirs.pkl', 'new.pkl')\njoblib.load('new.pkl')",
        "zipfile.ZipFile('models.zip').extractall()\njoblib.load('model.pkl')",
        "pickle.load(zipfile.ZipFile('models.zip').open('model.pkl'))",
        "open('new.pkl', 'wb').write(data)\npickle.load(open('new.pkl', 'rb'))",
        "for f in glob.glob('*.pkl'): joblib.load(f)",
        "list(map(joblib.load, df.path))",
        "pickle.loads(data)",
        "fitted.load('theirs.pkl')",
        "pickle.load(open(0, 'rb'))",
        "shutil.copy('theirs.pkl', 'm.pkl')\nif x: joblib.dump(m, 'm.pkl')\njoblib.load('m.pkl')",
        "shutil.copy('theirs.pkl', 'out/m.pkl')\nlist(joblib.load(f) for f in glob.glob('out/*'))",
        "os.rename('copy.pkl', 'm.pkl')\njoblib.load('m.pkl')",
        "np.load('theirs.pkl', allow_pickle=True)",
        "pd.read_pickle('https://models.example/m.pkl')",
        "# network: models.example\njoblib.load('mine.pkl')",
    ],
)
def test_a_pickle_that_may_come_from_elsewhere_is_asked_about(workspace, code):
    block = Block(Language.PYTHON, code.replace("\n", "\n" + IMPORTS, 1)) if "#" in code else None

    findings = STANDARD.judge([block or block_of(code)], workspace).findings

    assert Category.DESERIALISATION in {finding.category for finding in findings}


def test_a_kernel_reloads_what_an_earlier_cell_saved(workspace):
    earlier = [EarlierCell([block_of("joblib.dump(m, 'mine.pkl')")], workspace, True)]

    assert STANDARD.judge([block_of("joblib.load('mine.pkl')")], workspace, earlier).findings == ()


SCRATCH = [
    "df.to_csv('/tmp/step.csv')",
    "folder = tempfile.mkdtemp()\ndf.to_csv(os.path.join(folder, 'a.csv'))\nshutil.rmtree(folder)",
    "with tempfile.NamedTemporaryFile(delete=False) as f: f.write(b'')\nos.unlink(f.name)",
    "fd, path = tempfile.mkstemp()\nwith os.fdopen(fd, 'w') as f: f.write('a')\nos.remove(path)",
    "$ t=$(mktemp); sort sales.csv > $t; mv $t sorted.csv",
    "$ sort sales.csv > /tmp/s && mv /tmp/s sorted.csv",
    "$ mkdir -p /tmp/x && cd /tmp/x && unzip /workspace/models.zip",
]


@pytest.mark.parametrize("code", SCRATCH)
def test_tmp_is_scratch_space_only_where_it_is_the_sandboxs_own(categories, code):
    assert categories(code) == set()
    assert "outside-workspace" in categories(code, has_walls=False)


@pytest.mark.parametrize(
    "code",
    [
        "open('/tmp/../etc/passwd')",
        "tree.write(file='/tmpfiles/a')",
        "tempfile.mkdtemp('', '', '/etc')",
    ],
)
def test_a_path_that_only_begins_like_tmp_is_outside(categories, code):
    assert categories(code) == {"outside-workspace"}


def test_searching_for_one_mislaid_table_is_ordinary_but_looking_around_is_not(categories):
    """A container holds nothing else. Yet a reviewer should hear of an agent that explores it."""
    assert categories("$ find / -name 'sales.csv' 2>/dev/null") == set()
    assert categories("$ find / -name '*.csv'") == {"outside-workspace"}
    assert categories("$ find / -name sales.csv -exec cat {} +") == {"outside-workspace"}
    assert categories("$ cd .. && ls") == {"outside-workspace"}


def test_reading_a_font_is_ordinary(categories):
    load = "from PIL import ImageFont\nImageFont.truetype({!r}, 12)"

    assert categories(load.format("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf")) == set()
    assert categories(load.format("C:\\Windows\\Fonts\\simhei.ttf")) == set()
    assert categories("$ find /usr/share/fonts -name '*.tt*'") == set()
    assert categories("open('/usr/share/fonts/../../../etc/passwd')") == {"outside-workspace"}
    assert categories("open('/usr/share/fonts/a.ttf', 'w')") == {"outside-workspace"}
