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
        ("!make report", ("!make report",)),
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
    ],
)
def test_a_shell_lines_target_is_the_whole_command(code, expected):
    assert targets(code, Language.SHELL) == expected
