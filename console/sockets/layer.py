import time
import uuid

from channels.layers import InMemoryChannelLayer

# In each channel's name, so that others can tell whose sockets went with this process.
PROCESS_ID = uuid.uuid4()


class EmbeddedLayer(InMemoryChannelLayer):
    """The stock layer walks every channel on each call, which costs the square of the waiters."""

    _cleaned_at = 0.0

    async def new_channel(self, prefix: str = "specific.") -> str:
        return await super().new_channel(f"{prefix}{PROCESS_ID.hex}")

    def _clean_expired(self) -> None:
        if (now := time.monotonic()) > self._cleaned_at + 30:
            self._cleaned_at = now
            super()._clean_expired()  # type: ignore[misc]
