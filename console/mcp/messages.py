"""The JSON-RPC of MCP. The SDK's server would take the default install past its size."""

from importlib.metadata import version
from typing import Any, Literal, Self

from django.http import HttpRequest, JsonResponse
from pydantic import BaseModel, Field, StrictInt, StrictStr, ValidationError

from mayrun._adapters.mcp.tools import faults_in

Json = dict[str, Any]
Id = StrictInt | StrictStr

# These begin with `initialize`. The later ones name their version in every request.
HANDSHAKE_VERSIONS = ("2025-03-26", "2025-06-18", "2025-11-25")
LATER_VERSIONS = ("2026-07-28",)

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND = -32700, -32600, -32601
HEADER_MISMATCH, UNSUPPORTED_VERSION = -32020, -32022
# For the console's own refusals. Their HTTP status says more.
REFUSED = -31000

_SERVER = {"name": "mayrun", "version": version("mayrun")}
_CAPABILITIES: Json = {"tools": {}}
# A listing holds the session's files.
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class Fault(Exception):
    def __init__(
        self, code: int, message: str, status: int = 400, data: Json | None = None
    ) -> None:
        super().__init__(message)
        self._error = {"code": code, "message": message} | ({"data": data} if data else {})
        self._status = status

    def response(self, id_: int | str | None) -> JsonResponse:
        body = {"jsonrpc": "2.0", "id": id_, "error": self._error}
        return JsonResponse(body, status=self._status)


class Meta(BaseModel):
    version: str | None = Field(None, alias="io.modelcontextprotocol/protocolVersion")
    progress_token: Id | None = Field(None, alias="progressToken")


class Params(BaseModel):
    """Those of every method that is served."""

    meta: Meta = Field(Meta.model_validate({}), alias="_meta")
    name: str = ""
    arguments: Json | None = None
    offered_version: str = Field("", alias="protocolVersion")
    cancelled: Id | None = Field(None, alias="requestId")


class Message(BaseModel):
    jsonrpc: Literal["2.0"]
    # A notification has none.
    id: Id | None = None
    method: str
    params: Params = Params.model_validate({})

    @classmethod
    def of(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            code = PARSE_ERROR if error.errors()[0]["type"] == "json_invalid" else INVALID_REQUEST
            advice = "Send one JSON-RPC request or notification, and no batch."
            raise Fault(code, f"{advice} {faults_in(error)}") from None

    @property
    def is_later(self) -> bool:
        return self.params.meta.version in LATER_VERSIONS

    def check_version(self, http: HttpRequest) -> None:
        header, own = http.headers.get("MCP-Protocol-Version"), self.params.meta.version
        if self.id is not None and (own or header in LATER_VERSIONS):
            # A proxy may have routed it by these.
            mirrored = {"MCP-Protocol-Version": own, "Mcp-Method": self.method}
            mirrored |= {"Mcp-Name": self.params.name} if self.method == "tools/call" else {}
            for name, value in mirrored.items():
                if http.headers.get(name) != value:
                    raise Fault(HEADER_MISMATCH, f"The header {name} does not match the body.")
        known = [*HANDSHAKE_VERSIONS, *LATER_VERSIONS]
        if header and header not in known and self.method != "initialize":
            data = {"supported": known, "requested": header}
            raise Fault(UNSUPPORTED_VERSION, f"Use one of {', '.join(known)}.", data=data)

    def answered(self, result: Json) -> Json:
        if self.is_later:
            about = {"io.modelcontextprotocol/serverInfo": _SERVER}
            result = result | {"resultType": "complete", "_meta": about}
        return {"jsonrpc": "2.0", "id": self.id, "result": result}

    def listing(self, tools: list[Json]) -> Json:
        return self.answered({"tools": tools} | (_UNCACHED if self.is_later else {}))

    def progress(self, count: int, text: str) -> Json | None:
        token = self.params.meta.progress_token
        params = {"progressToken": token, "progress": count, "message": text}
        notice = {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
        return None if token is None else notice

    def about_the_server(self) -> Json:
        """The answer to any request that concerns no tool."""
        match self.method, self.is_later:
            case "initialize", False:
                offered = self.params.offered_version
                agreed = offered if offered in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
                hello = {"protocolVersion": agreed, "serverInfo": _SERVER}
                return self.answered(hello | {"capabilities": _CAPABILITIES})
            case "server/discover", True:
                offer = {"supportedVersions": LATER_VERSIONS, "capabilities": _CAPABILITIES}
                return self.answered(offer | _UNCACHED)
            case "ping", False:
                return self.answered({})
        # To an earlier client, 404 would mean that its session has gone.
        status = 404 if self.is_later else 200
        raise Fault(METHOD_NOT_FOUND, "This server has tools, and nothing else.", status)
