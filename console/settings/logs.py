"""Logs name what failed and where. An exception's own words may quote code or a secret."""

import traceback
from typing import Any

from pythonjsonlogger.json import JsonFormatter


class JsonLines(JsonFormatter):
    def __init__(self) -> None:
        super().__init__(
            ["levelname", "name", "message", "exc_info"],
            rename_fields={"levelname": "level", "name": "logger", "exc_info": "error"},
            timestamp="at",
        )

    def add_fields(self, log_data: Any, record: Any, message_dict: Any) -> None:
        super().add_fields(log_data, record, message_dict)
        # Django attaches the request, whose query may hold a search or a sign-in code.
        log_data.pop("request", None)
        if not record.exc_info:
            log_data.pop("error", None)

    def formatException(self, ei: Any) -> Any:  # noqa: N802
        error: BaseException | None = ei[1]
        chain: list[dict[str, object]] = []
        while error is not None and len(chain) < 5:
            frames = traceback.walk_tb(error.__traceback__)
            places = [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in frames]
            chain.append({"type": type(error).__name__, "at": places})
            error = error.__cause__
        return chain
