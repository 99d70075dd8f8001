import pytest

from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language

POLICY = parse_policy(PRESETS["standard"])
IMPORTS = "import os, subprocess, socket, sys, requests\n"


def targets(code, language=Language.PYTHON):
    """Of the last finding."""
    start = IMPORTS if language is Language.PYTHON else ""
    return POLICY.judge([Block(language, start + code)], None).findings[-1].targets


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print('run 1', os.environ.get('HOME'))", ("HOME",)),
        ("os.environ['A'] + os.environ['B']", ("A", "B")),
        ("print(dict(os.environ))", ("*",)),
        ("settings = os.environ\nsettings['A']\nprint(settings)", ("*", "A")),
        ("from os import getenv as get\nget('A')", ("A",)),
        ("print(socket.gethostname())", ()),
        (
            "requests.post('https://Paste.example/a?b', json=len('x'), timeout=5)",
            ("paste.example",),
        ),
        ("requests.request('GET', url='http://a.example')", ("GET", "a.example")),
        ("host = 'a.example'\nurl = f'http://{host}/x'\nrequests.get(url)", ("a.example",)),
        ("with requests.Session() as s:\n    s.get('http://a.example')", ("a.example",)),
        ("subprocess.run(['make', 'a b'], check=True)", ("make 'a b'",)),
        ("subprocess.run([sys.executable, '-V'], cwd='x')", ("sys.executable -V", "x")),
        ("os.system('make\\x00')", (r"'make\x00'",)),
        ("open('a.csv')\nos.system('python job.py a.csv')", ("python job.py a.csv",)),
        ("!make report", ("!make report",)),
        ("print(os.environ.get('A', 'none'), os.environ.copy())", ("*", "A")),
        ("for name, value in os.environ.items():\n    print(name)", ("*",)),
        ("def main():\n    command = ['ls']\n    subprocess.run(command)\nmain()", ("ls",)),
        ("subprocess.run(['awk', '{print $1}'])", ("awk '{print $1}'",)),
        ("try:\n    pass\nexcept subprocess.CalledProcessError:\n    pass", ()),
        ("quiet = dict(stdout=subprocess.DEVNULL)", ()),
        ("s = socket.socket(2, 1)\ns.connect(('a.example', 1))", ("1", "2", "a.example 1")),
    ],
)
def test_a_target_that_is_plain_to_read_is_named(code, expected):
    assert targets(code) == expected


@pytest.mark.parametrize(
    "code",
    [
        "os.environ[input()]",
        "name = 'A'\nname = input()\nos.getenv(name)",
        "name = 'A'\ndef f(name):\n    os.getenv(name)",
        "name = 'A'\nfor name in open('x'):\n    os.getenv(name)",
        "command = ['make']\ncommand.append(input())\nsubprocess.run(command)",
        "subprocess.run(['make'], input=open('x').read())",
        "subprocess.run(['make'], **{'shell': True})",
        "os.X = input()\nos.system(os.X)",
        "def f(run):\n    run(input())\nf(subprocess.Popen)",
        "requests.request('GET', url=input())",
        "requests.get('http://a.example@' + input())",
        "x = input()\n!make {x}",
        "os.environ['PATH'] = input()",
        "del os.environ['A']",
        "os.environ.pop('A')",
        "os.environ.clear()",
        "print(os.getenv('A'), getattr(os, 'getenv')('B'))",
        "from os import *",
        "import types\nset = types.SimpleNamespace(CMD=input())\nsubprocess.run(set.CMD)",
        "def f():\n    command = 'ls'\nos.system(command)",
        "requests.get('http://a.example', proxies={'http': input()})",
        "os.system('$(cat command.txt)')",
        "subprocess.run(['sh', '-c', '`cat command.txt`'])",
        "os.system('sh < command.txt')",
        "os.system('cat words.txt | xargs ls')",
        "os.popen('sh', 'w').write(input())",
        "open('job.sh', 'w').write(input())\nsubprocess.run(['bash', 'job.sh'])",
        "open('job', 'w').write(input())\nos.system('./job')",
        "os.system('" + "a" * 600 + "')",
        "a0 = ''\n" + "".join(f"a{n + 1} = a{n} + a{n}\n" for n in range(60)) + "os.getenv(a60)",
    ],
)
def test_a_target_that_only_a_run_could_tell_is_unknown(code):
    assert targets(code) is None


def test_a_url_with_a_user_name_is_not_taken_for_that_host():
    url = "http://a.example@b.example/"

    assert targets(f"requests.get({url!r})") == (url,)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("  make report", ("make report",)),
        ("make $(cat x)", None),
        ("make \\\n  other", None),
        ("make 'a\nb'", None),
        ("cat x |\n  make", None),
        ("cat x | xargs git", None),
        ("cat x > Makefile\nmake", None),
    ],
)
def test_a_shell_lines_target_is_the_whole_command(code, expected):
    assert targets(code, Language.SHELL) == expected


def test_a_target_does_not_part_a_secret_from_the_label_that_gets_it_masked():
    code = "password = 'k3Jx9vQ2mZ'\nsubprocess.run(['report', password])"

    assert targets(code) == ("report …",)
