"""What a saved team holds of its session, and which session it gets when it is loaded."""

import inspect
from dataclasses import asdict
from typing import Self

from autogen_core import ComponentLoader
from pydantic import BaseModel, ConfigDict, field_serializer

from mayrun._on_demand import OnDemandSession
from mayrun._session import Session, enclosing_sessions
from mayrun._settings import Settings


class SavedSession(BaseModel):
    """It has no URL either, so that a file cannot say where the token goes."""

    model_config = ConfigDict(extra="forbid")

    title: str
    inputs: tuple[str, ...] = ()
    work_dir: str | None = None
    timeout: int | None = None
    profile: str = "default"
    on_behalf_of: str | None = None
    writable: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    @field_serializer("inputs", "writable", "exclude")
    def _as_json_has_them(self, paths: tuple[str, ...]) -> list[str]:
        return list(paths)

    @classmethod
    def of(cls, session: Session) -> Self:
        return cls(**asdict(session._settings))

    def session(self) -> Session:
        if enclosing := enclosing_sessions():
            return enclosing[-1]
        settings = Settings(**dict(self))
        sessions = _sessions_of_this_load()
        if settings not in sessions:
            sessions[settings] = OnDemandSession(settings)
        return sessions[settings]


def _sessions_of_this_load() -> dict[Settings, Session]:
    """A team's parts must share a workspace, and two loads of one file must not.

    AutoGen loads each part alone and passes no context, so the outermost call holds them.
    """
    loader = inspect.unwrap(ComponentLoader.load_component).__code__
    frame, outermost = inspect.currentframe(), None
    while frame:
        outermost = frame if frame.f_code is loader else outermost
        frame = frame.f_back
    return outermost.f_locals.setdefault("_mayrun_sessions", {}) if outermost else {}
