"""Adding a profile again makes a new version, which voids approvals, only if it has changed."""

import pytest

from approvals.actions import executions, profiles
from approvals.models import ProfileVersion
from approvals.queries.access import System
from sandbox.profiles import Profile


def store(definition):
    ProfileVersion.objects.filter(name="default").update(definition=definition)
    return ProfileVersion.current("default")


@pytest.mark.parametrize("later_key", ["azure", "rehearsal"])
def test_a_key_that_a_later_release_added_is_no_change(cast, later_key):
    earlier = store(Profile().model_dump(mode="json", exclude={later_key}))
    request = cast.queued()

    assert profiles.define(Profile(), System.OPERATOR) == earlier
    assert ProfileVersion.current("default").definition == earlier.definition
    assert executions.start(request.id, cast.runner_id)


def test_setting_such_a_key_is_a_change(cast):
    earlier = store(Profile().model_dump(mode="json", exclude={"rehearsal"}))

    assert profiles.define(Profile(rehearsal=False), System.OPERATOR) != earlier


def test_a_version_that_no_longer_loads_can_be_replaced(cast):
    earlier = store(Profile().model_dump(mode="json") | {"a_removed_backend": None})

    assert profiles.define(Profile(), System.OPERATOR) != earlier
