"""Microsoft Entra tokens for session pools."""

import os
import threading
from collections.abc import Callable

from azure import identity
from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError

from sandbox.backends.azure.settings import Credential

SCOPE = "https://dynamicsessions.io/.default"

_PATIENCE = {"connection_timeout": 10, "read_timeout": 20, "retry_total": 2}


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
