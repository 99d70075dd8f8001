import pytest

from sandbox.profiles import InvalidProfile, Limits, Profile, parse_profile


def test_a_file_from_a_windows_editor_changes_only_what_it_names():
    text = 'version = 1\r\nruntime = "runsc"\r\n[limits]\r\nmemory_mib = 2048\r\ncpus = 2\r\n'

    assert parse_profile("roomy", text.encode("utf-8-sig")) == Profile(
        name="roomy", runtime="runsc", limits=Limits(memory_mib=2048, cpus=2.0)
    )


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "version: begin with `version = 1`"),
        (b"version = 2", "version:"),
        (b"version = true", "version:"),
        (b"version = 1\nimage = ", "not valid TOML"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        ("version = 1".encode("utf-16"), "not UTF-8"),
        (b'version = 1\nname = "other"', "name: it is not set in the file"),
        (
            b"version = 1\ninternet = true",
            "internet: Unknown key. The keys are backend, image",
        ),
        (b'version = 1\nimage = ""', "image: String should match"),
        (b"version = 1\nlimits = 3", "limits: Input should be"),
        (
            b"version = 1\n[limits]\nmemory = 1",
            "limits.memory: Unknown key. The keys are memory_mib",
        ),
        (
            b"version = 1\n[limits]\nmemory_mib = 0",
            "limits.memory_mib: .* greater than or equal to 32",
        ),
        (b'version = 1\n[limits]\nfiles = "10"', "limits.files: .* valid integer"),
        (b"version = 1\n[limits]\nfiles = true", "limits.files: .* valid integer"),
        (b"version = 1\n[limits]\ncpus = nan", "limits.cpus:"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_profile_names_the_key_and_the_cause(data, complaint):
    with pytest.raises(InvalidProfile, match=complaint):
        parse_profile("team", data)


def test_a_name_must_be_one_plain_word():
    with pytest.raises(InvalidProfile, match="name:"):
        parse_profile("../team", b"version = 1")
