import pytest

from sandbox.blocks import Language


@pytest.mark.parametrize(
    "route",
    [
        'a={}; b="$a"; cat "${{b}}"',
        'a="x {}"; cat $a',
        'a=(x {}); cat "${{a[@]}}"',
        'a=x; true && a={}; cat "$a"',
        'a=x; for i in 1 2; do cat "$a"; a={}; done',
        'a=; cat "${{a:-{}}}"',
        'f() {{ cat "$1"; }}; f {}',
        'cat "$(echo {})"',
        "echo {} | xargs cat",
        'mapfile -t a < <(find {} -type f); cat "${{a[@]}}"',
        "find . -newer {}",
        'while read -r f; do cat "$f"; done < <(find {} -type f)',
        "time LC_ALL=C cat {}",
        "shopt -s nullglob; cat {}",
        "python -W ignore -c 'open(\"{}\")'",
        "pdftotext -layout {} -",
        "pdftotext -f 2 a.pdf {}",
        "python -c 'import sys; open(sys.argv[1])' {}",
        "cat > out {}",
        "sort -uo{} x",
        "sort --out={} x",
        "grep -e x {}",
        "grep -f {} x",
        "uniq x {}",
        "diff <(cat {}) x",
        "[ -f {} ]",
        '[ "$(wc -l < {})" -gt 1 ]',
        "timeout 5 /bin/cat -- {}",
        "cat <<'END' > {}\ntext\nEND",
    ],
)
def test_a_path_is_followed_to_where_it_is_used(found, route):
    assert found(route.format("data/a"), None, Language.SHELL) == []
    assert found(route.format("/srv/a"), None, Language.SHELL) == [(1, "outside-workspace")]


@pytest.mark.parametrize(
    "place",
    [
        'echo "a $({}) b"',
        "echo `{}`",
        "a=$({})",
        "A=$({}) ls",
        "a=; echo ${{a:-$({})}}",
        "echo $((1 + $({})))",
        "[[ -n $({}) ]]",
        "case $({}) in a) ;; esac",
        "case a in a) {};; esac",
        "until {}; do :; done",
        "for ((i = $({}); i < 1; i++)); do :; done",
        "if true; then :; else {}; fi",
        "f() {{ {}; }}",
        "ls > $({})",
        "cat <<< $({})",
        "cat <<END | {}\ntext\nEND",
        "! ({})",
        "find . -exec {} ';'",
    ],
)
def test_a_risky_command_is_found_wherever_it_stands(found, place):
    assert (1, "network") in found(place.format("curl x"), None, Language.SHELL)


@pytest.mark.parametrize(
    "code",
    [
        "cat <<END\n$(curl x)\nEND",
        "cat <<END\n`curl x`\nEND",
        "echo `echo \\`curl x\\``",
        "ca\\\nt /srv/a",
        "a=x; echo ${!a}",
        "a=x; echo ${a@P}",
        "a='b[$(curl x)]'; echo $((a))",
        "$'\\x63url' x",
        "[ a > /srv/a ]",
        '[ -n "$(ls)" -a a > /srv/a ]',
        "cat <<END\n$(ls) `curl x`\nEND",
        "cat <<END\nEN\\\nD\ncurl x\nEND",
        "false && rm() { :; }; rm x",
        "echo 'unclosed",
        "echo \\ #; curl x",
        "sed -n 'w /srv/a' x",
        "sed 's/a/b/e' x",
        "awk 'BEGIN { getline a < \"/srv/a\" }'",
    ],
)
def test_what_the_parser_may_misread_is_not_approved(found, code):
    assert found(code, None, Language.SHELL) != []


@pytest.mark.parametrize("first", ["ls | sort | wc -c", "ls | sort | wc -c # note", "ls"])
@pytest.mark.parametrize("second", ["{} x > out", "{} x 2>&1 | head", "\\{} x"])
def test_a_new_line_is_never_taken_for_more_arguments(found, first, second):
    code = f"{first}\n{second}\n"

    assert found(code.format("cat"), None, Language.SHELL) == []
    assert found(code.format("rm"), None, Language.SHELL) == [(2, "destructive")]


@pytest.mark.parametrize("indent", ["", "  ", "\t", "# '"])
def test_a_here_document_is_judged_by_what_it_expands(found, indent):
    code = "n=1\ncat > out <<END\nRows: $n\n" + indent + "at {}\nEND\n"

    assert found(code.format("$(date +%F) ${n}"), None, Language.SHELL) == []
    assert found(code.format("$(curl x)"), None, Language.SHELL) == [(4, "network")]
    assert found(code.format("$TOKEN"), None, Language.SHELL) == [(4, "environment")]


@pytest.mark.parametrize(
    ("code", "category"),
    [
        ("sudo apt-get install a", "install"),
        ("sh -c 'ls; uv pip install a'", "install"),
        ("python setup.py install", "install"),
        ("sort --compress-program=a b", "process"),
        ("sed 's/a/b/e' c", "process"),
        ("sqlite3 a.db '.shell id'", "process"),
        ("tar czf a.tgz --remove-files b", "destructive"),
        ("zip -m a.zip b", "destructive"),
        ("tar -C / -cf a.tar etc", "outside-workspace"),
        ("sed 'r /srv/a' b", "outside-workspace"),
        ("awk '{ print > \"/srv/a\" }' b", "outside-workspace"),
    ],
)
def test_a_command_that_is_not_followed_still_gets_its_category(found, code, category):
    assert (1, category) in found(code, None, Language.SHELL)


@pytest.mark.parametrize(
    "launch",
    [
        'ls\npython -c "\n{}"',
        "ls\npython3 - <<'END'\n{}\nEND",
        "ls\ntrue && python <<END > out.txt\n{}\nEND",
        "ls\npython - <<'END' | head -n 3\n{}\nEND",
    ],
)
def test_python_that_is_spelt_out_is_read_at_its_own_lines(found, launch):
    assert found(launch.format("open('a')"), None, Language.SHELL) == []
    assert found(launch.format("import socket"), None, Language.SHELL) == [(3, "network")]
    assert found(launch.format("def ("), None, Language.SHELL) == [(3, "unrecognised")]


@pytest.mark.parametrize(
    "code",
    [
        'a=1; python -c "print($a)"',
        "a='print(1)'; python -c \"${a^}\"",
        "python -c 'print(1)'\"$(cat a)\"",
        "python -i -c 'print(1)' < a",
        "a=1; python - <<END\nprint($a)\nEND",
        "python - <<'END' < a\nprint(1)\nEND",
        "python - 3<<'END'\nprint(1)\nEND",
        "python - <<'END' | python\nprint(1)\nEND",
        "python - <<'END'\n# coding: utf-7\nEND",
        "python - <<'END'\nprint(1)\nEND\ncurl x\nEND",
    ],
)
def test_python_that_may_differ_from_its_text_is_not_approved(found, code):
    assert found(code, None, Language.SHELL) != []


@pytest.mark.parametrize(
    "setting", ["export MPLBACKEND={}", "MPLBACKEND={} ls", "export MPLBACKEND=pdf; MPLBACKEND={}"]
)
def test_a_setting_is_judged_by_its_value(found, setting):
    assert found(setting.format("Agg"), None, Language.SHELL) == []
    assert found(setting.format("module://a"), None, Language.SHELL) == [(1, "environment")]


@pytest.mark.parametrize(
    ("code", "categories"),
    [
        ("grep -il refund mails/*.txt | xargs wc -w", []),
        ('for f in $(grep -rl refund); do head "$f"; done', []),
        ("grep -l refund mails/*.txt | xargs sed -i s/a/b/", ["destructive"]),
        ("grep -rL refund mails | xargs sed -i s/a/b/", ["destructive"]),
        ("grep -l --label=/etc/passwd a - < a.txt | xargs cat", ["unrecognised"]),
        ("grep -e -l a.txt | xargs cat", ["unrecognised"]),
        ("o=-i; true && o=-l; grep $o a a.txt | xargs cat", ["unrecognised"]),
    ],
)
def test_grep_names_only_the_files_that_it_searched(found, code, categories):
    assert [category for _, category in found(code, None, Language.SHELL)] == categories


@pytest.mark.parametrize(
    "silent", ["grep -l absent a.txt", "ls empty", "seq 0", "date +%n", "echo a | grep b"]
)
def test_a_command_may_print_nothing(found, silent):
    assert (1, "outside-workspace") in found(f'cat "$({silent})/etc/passwd"', None, Language.SHELL)
