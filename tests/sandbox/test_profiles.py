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


def limits_of(keys, before=""):
    return parse_profile("team", f"version = 1\n{before}\n[limits]\n{keys}".encode()).limits


@pytest.mark.parametrize("keys", ["workspace_mib = 1024", "memory_mib = 256\nworkspace_mib = 512"])
def test_a_workspace_that_cannot_fit_in_memory_is_refused(keys):
    with pytest.raises(InvalidProfile, match=r"limits\.workspace_mib: .* Raise `memory_mib`"):
        limits_of(keys)


def test_the_default_workspace_shrinks_with_the_memory():
    sizes = [limits_of(f"memory_mib = {mib}").workspace_mib for mib in (128, 512, 4096)]

    assert sizes == [64, 384, 512]


def test_a_workspace_on_disk_or_in_a_stored_profile_may_exceed_the_memory():
    stored = Profile.model_validate({"limits": {"workspace_mib": 4096}})

    assert limits_of("workspace_mib = 4096", 'backend = "local"') == stored.limits
