"""A profile's `[local]` table."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class LocalSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # Without these, the runner's own.
    user: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$", max_length=32)] | None = None
    python: Annotated[str, Field(pattern=r"^/[^\p{C}:]+$", max_length=1024)] | None = None
