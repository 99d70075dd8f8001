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
        "cat > out {}",
        "sort -uo{} x",
        "sort --out={} x",
        "grep -e x {}",
        "grep -f {} x",
        "uniq x {}",
        "diff <(cat {}) x",
        "[ -f {} ]",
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
