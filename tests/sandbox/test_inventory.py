import pytest

from sandbox import selftest
from sandbox.profiles import Profile


@pytest.fixture(scope="module")
def inventory(sandbox_backend):
    return sandbox_backend.inventory(Profile(), sandbox_backend.image(Profile()).id)


def test_it_lists_what_code_can_import_and_run(inventory):
    assert {"sys", "json", "pandas", "PIL", "mpl_toolkits", "six"} <= inventory.modules
    assert {"python", "pip", "ls"} <= inventory.commands
    assert not {"prophet", "curl"} & (inventory.modules | inventory.commands)


def test_only_a_package_that_someone_added_counts_as_added(sandbox_backend, inventory, monkeypatch):
    """`seaborn` requires `pandas`, so nobody need have chosen that."""
    usual = selftest.usual_names() - {"seaborn", "pandas", "python-docx"}
    monkeypatch.setattr(selftest, "usual_names", lambda: usual)
    image = sandbox_backend.image(Profile())

    extended = selftest.take_inventory(sandbox_backend.start, Profile(), image.id)

    assert inventory.added == set()
    assert extended.added == {"seaborn", "docx"}
