from channels.layers import InMemoryChannelLayer

from console.sockets.layer import EmbeddedLayer


async def test_channels_still_cleans_up_through_the_method_that_the_layer_slows(monkeypatch):
    """If this fails after an upgrade, compare console/sockets/layer.py with Channels' own."""
    cleanings = []
    monkeypatch.setattr(InMemoryChannelLayer, "_clean_expired", lambda layer: cleanings.append(1))
    monkeypatch.setattr(EmbeddedLayer, "_cleaned_at", float("-inf"))

    for layer, expected in ((InMemoryChannelLayer(), 3), (EmbeddedLayer(), 1)):
        cleanings.clear()
        for _ in range(3):
            await layer.group_send("queue.1", {"type": "wakeup"})
        assert len(cleanings) == expected
