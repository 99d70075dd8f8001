import sys

import pytest

from sandbox.supervisor import pip_stand_in


@pytest.fixture
def install(monkeypatch):
    def run(requirement):
        monkeypatch.setattr(sys, "argv", ["pip", "install", "-q", requirement])
        return pip_stand_in.main(["pandas==2.10.0", "python-dateutil==2.9.0.post0"])

    return run


@pytest.mark.parametrize(
    "wanted",
    ["", "==2.10", "==2.*", ">=2.9,<3", "~=2.2", "!=1.*", "[excel] >= 2.10rc1", "; os_name<'z'"],
)
def test_a_version_that_fits_is_already_installed(install, wanted):
    assert install(f"pandas{wanted}") == 0


@pytest.mark.parametrize(
    "wanted", ["==1.0", "==2.1.*", "<2.9", ">=2,!=2.10", "~=2.2.0", ">2.10", "=1", " @ file:///a"]
)
def test_another_version_fails_and_names_the_one_there_is(install, capsys, wanted):
    assert install(f"pandas{wanted}") == 1
    assert "There is pandas==2.10.0" in capsys.readouterr().err


def test_a_post_release_comes_after_its_release(install):
    assert [install(f"python_dateutil{each}") for each in (">=2.9", "==2.9.0.post0")] == [0, 0]
