import time

from channels.layers import InMemoryChannelLayer


class EmbeddedLayer(InMemoryChannelLayer):
    """The stock layer walks every channel on each call, which costs the square of the waiters."""

    _cleaned_at = 0.0

    def _clean_expired(self) -> None:
        if (now := time.monotonic()) > self._cleaned_at + 30:
            self._cleaned_at = now
            super()._clean_expired()  # type: ignore[misc]
