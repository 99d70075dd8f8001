"""The cache on a real Redis."""

import pytest
import redis
from django.core.cache.backends.redis import RedisCache

from console.settings import services
from console.settings.environment import Environment
from tests.rig.services import Redis

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    with Redis() as server:
        yield server


def cache_at(url):
    setting = services.cache(Environment(REDIS_URL=url), key_prefix="test")
    return RedisCache(setting["LOCATION"], setting)


def test_values_are_stored_as_json_and_counts_still_count(server):
    cache = cache_at(server.url)

    cache.set("attempts", [1.5, 2.5])
    cache.add("calls", 1)

    assert redis.from_url(server.url).get(cache.make_key("attempts")) == b"[1.5, 2.5]"
    assert (cache.get("attempts"), cache.incr("calls"), cache.get("calls")) == ([1.5, 2.5], 2, 2)


def test_a_password_may_hold_a_comma(server):
    redis.from_url(server.url).config_set("requirepass", "one,two")
    cache = cache_at(server.url.replace("//", "//:one,two@"))

    cache.set("key", "value")

    assert cache.get("key") == "value"
