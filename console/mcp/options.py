from typing import Self

from django.http import QueryDict
from pydantic import Field, ValidationError

from approvals.errors import Invalid
from console.api.schemas import Incoming, Name
from mayrun._adapters.mcp.tools import MAX_WAIT_SECONDS, WAIT_SECONDS, faults_in

_LISTS = ("writable", "confidential", "dataset")


class Options(Incoming):
    """What the URL's query chooses. The host's user writes it, and no tool can change it."""

    key: Name = "mcp"
    title: str = "MCP session"
    profile: str = "default"
    timeout: int | None = None
    on_behalf_of: str = ""
    writable: list[str] = []
    confidential: list[str] = []
    dataset: list[str] = []
    wait: float = Field(WAIT_SECONDS, ge=1, le=MAX_WAIT_SECONDS)
    pictures: bool = True

    @classmethod
    def of(cls, query: QueryDict) -> Self:
        given = {name: query.getlist(name) if name in _LISTS else query[name] for name in query}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            names = ", ".join(cls.model_fields)
            raise Invalid(f"The URL's query takes {names}. {faults_in(error)}") from None
