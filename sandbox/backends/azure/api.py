"""One session of a pool, through Azure's REST API. Whatever comes back may be hostile."""

import os
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import azure.identity as identity
import httpx
from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError
from pydantic import AliasPath, BaseModel, Field, ValidationError

from sandbox.backends.azure.description import Credential

API_VERSION = "2025-10-02-preview"
SCOPE = "https://dynamicsessions.io/.default"
_PATIENCE = {"connection_timeout": 10, "read_timeout": 20, "retry_total": 2}
# How long one call may take, and how long it may be kept waiting by throttling.
CALL_SECONDS = 60
THROTTLED_SECONDS = 30.0
_EXECUTION_SECONDS = 30
_JSON_BYTES = 1024 * 1024
_QUOTED_LENGTH = 300
_NEXT_STEPS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "Check that the credential is of the pool's tenant.",
    HTTPStatus.FORBIDDEN: "Give its identity the role Azure ContainerApps Session Executor.",
    HTTPStatus.NOT_FOUND: "Check the pool's address, and that it has a session free.",
    HTTPStatus.TOO_MANY_REQUESTS: "The pool is full or throttled. Raise its limit, or try later.",
}


class AzureFailed(OSError):
    """The message gives the cause, and holds neither a token nor a session's identifier."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class Unanswered(AzureFailed):
    """The call may or may not have taken effect."""


class _Execution(BaseModel):
    status: str
    stdout: str | None = Field(default=None, validation_alias=AliasPath("result", "stdout"))
    stderr: str | None = Field(default=None, validation_alias=AliasPath("result", "stderr"))
    fault: str | None = Field(default=None, validation_alias=AliasPath("error", "error", "message"))


class _Error(BaseModel):
    code: str = Field(validation_alias=AliasPath("error", "code"))
    message: str = Field(validation_alias=AliasPath("error", "message"))


class NoToken(Exception):
    pass


class Tokens:
    """azure-identity keeps each token, and renews it before it expires."""

    def __init__(self, kind: Credential) -> None:
        self._kind = kind
        self._provider: Callable[[], str] | None = None
        self._lock = threading.Lock()

    def current(self) -> str:
        with self._lock:
            try:
                if self._provider is None:
                    self._provider = identity.get_bearer_token_provider(self._credential(), SCOPE)
                return self._provider()
            except (AzureError, ValueError, OSError) as error:
                raise NoToken(f"The {self._kind} credential gave no token: {error}") from error

    def forget(self) -> None:
        with self._lock:
            self._provider = None

    def _credential(self) -> TokenCredential:
        """The one that the profile names. A chain of them could sign in as someone unintended."""
        match self._kind:
            case "environment":
                # The admin named the authority, so no other is asked about it.
                return identity.EnvironmentCredential(disable_instance_discovery=True, **_PATIENCE)
            case "managed-identity":
                client_id = os.environ.get("AZURE_CLIENT_ID")
                return identity.ManagedIdentityCredential(client_id=client_id)
            case "workload-identity":
                return identity.WorkloadIdentityCredential()
            case "cli":
                return identity.AzureCliCredential()


class PoolSession:
    def __init__(self, http: httpx.Client, pool: str, tokens: Tokens) -> None:
        self._http, self._pool, self._tokens = http, pool, tokens
        # Azure allocates a session at the first call that names it.
        self._identifier = f"mayrun-{secrets.token_hex(32)}"

    def execute(self, code: str) -> str:
        """What the code printed. Azure keeps 4,096 characters of it."""
        order = {
            "codeInputType": "Inline",
            "executionType": "Synchronous",
            "code": code,
            "timeoutInSeconds": _EXECUTION_SECONDS,
        }
        try:
            execution = _Execution.model_validate_json(self._call("POST", "executions", json=order))
        except ValidationError:
            raise Unanswered("Azure's answer was not an execution's result.") from None
        if execution.status != "Succeeded":
            said = f"{execution.status[:20]}. {execution.fault or (execution.stderr or '')[-200:]}"
            raise AzureFailed(f"Azure reports the execution as {self._quote(said)}")
        return execution.stdout or ""

    def upload(self, name: str, contents: bytes) -> None:
        self._call("POST", "files", files={"file": (name, contents, "application/octet-stream")})

    def download(self, name: str, size: int) -> bytes:
        return self._call("GET", f"files/{name}/content", most_bytes=size)

    def end(self) -> None:
        try:
            self._call("DELETE", "session")
        except AzureFailed as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise

    def _call(self, method: str, path: str, most_bytes: int = _JSON_BYTES, **body: Any) -> bytes:
        """Sent again only when Azure turned it away, for its token or as one too many."""
        patience, pause, is_renewed = THROTTLED_SECONDS, 0.5, False
        while True:
            response, contents = self._send(method, path, most_bytes, body)
            if response.is_success:
                return contents
            if response.status_code == HTTPStatus.UNAUTHORIZED and not is_renewed:
                self._tokens.forget()
                is_renewed = True
                continue
            with suppress(ValueError):
                pause = max(pause, int(response.headers.get("Retry-After", "")))
            if response.status_code != HTTPStatus.TOO_MANY_REQUESTS or pause > patience:
                raise self._explain(response.status_code, contents)
            time.sleep(pause)
            patience, pause = patience - pause, pause * 2

    def _send(
        self, method: str, path: str, most_bytes: int, body: dict[str, Any]
    ) -> tuple[httpx.Response, bytes]:
        contents = bytearray()
        try:
            with self._http.stream(
                method,
                f"{self._pool}/{path}",
                params={"api-version": API_VERSION, "identifier": self._identifier},
                headers={"Authorization": f"Bearer {self._tokens.current()}"},
                # The token goes to the pool's address, and to none that an answer names.
                follow_redirects=False,
                timeout=CALL_SECONDS,
                **body,
            ) as response:
                deadline = time.monotonic() + CALL_SECONDS
                for chunk in response.iter_bytes():
                    contents += chunk
                    if len(contents) > (most_bytes if response.is_success else _JSON_BYTES):
                        raise AzureFailed("Azure's answer was longer than it could rightly be.")
                    if time.monotonic() > deadline:
                        raise Unanswered(f"Azure's answer took over {CALL_SECONDS} s.")
        except NoToken as error:
            raise AzureFailed(self._quote(str(error))) from error
        except httpx.HTTPError as error:
            cause = self._quote(str(error) or type(error).__name__)
            raise Unanswered(f"The Azure pool did not answer: {cause}") from error
        return response, bytes(contents)

    def _explain(self, status: int, contents: bytes) -> AzureFailed:
        words = [f"Azure answered {status}."]
        with suppress(ValidationError):
            error = _Error.model_validate_json(contents)
            words.append(self._quote(f"{error.code}: {error.message}"))
        kind = Unanswered if status >= 500 or status == HTTPStatus.REQUEST_TIMEOUT else AzureFailed
        return kind(" ".join([*words, _NEXT_STEPS.get(status, "")]).strip(), status)

    def _quote(self, said: str) -> str:
        line = " ".join(said.replace(self._identifier, "…").split())
        return line[:_QUOTED_LENGTH].rstrip(".") + "."
