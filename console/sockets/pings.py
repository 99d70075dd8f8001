"""Pings are most of what a waiting agent costs, so one that pings is not pinged as well."""

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

# Proxies allow a minute of silence.
PING_SECONDS = 50


class PingingWhenSilent(WebSocketsSansIOProtocol):
    def handle_ping(self) -> None:
        super().handle_ping()
        if self.ping_timer:
            self.stop_keepalive()
            self.start_keepalive()
