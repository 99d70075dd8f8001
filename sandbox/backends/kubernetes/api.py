"""The few calls that a runner makes to the API server, through the official client."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import urllib3
import websocket
import yaml
from kubernetes import config
from kubernetes.client import ApiClient, Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.stream import ws_client

from sandbox.jobs import SandboxUnavailable

KUBECONFIG_VARIABLE = "MAYRUN_KUBECONFIG"

Object = dict[str, Any]

_CALL_SECONDS = 15
_KEPT_CONNECTIONS = 32
_QUOTED_LENGTH = 400
_TRANSPORT_ERRORS = (urllib3.exceptions.HTTPError, ApiException, OSError, ValueError)
_PODS = "/api/v1/namespaces/{namespace}/pods"
_POD = _PODS + "/{name}"
_POLICIES = "/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies"


class NotFound(SandboxUnavailable):
    pass


def connect() -> ApiClient:
    """Never the user's own current context: that could be any cluster at all."""
    settings = Configuration()
    named = os.environ.get(KUBECONFIG_VARIABLE)
    try:
        if named:
            config.load_kube_config(named, client_configuration=settings, persist_config=False)
        else:
            config.load_incluster_config(settings)
    except (config.ConfigException, yaml.YAMLError, OSError, TypeError, ValueError):
        # The client's own message could quote a token from the file.
        raise SandboxUnavailable(
            f"{KUBECONFIG_VARIABLE} names {named}, which is no kubeconfig with a current context."
            if named
            else f"No cluster is named. Set {KUBECONFIG_VARIABLE}, or start the runner in a pod."
        ) from None
    settings.connection_pool_maxsize = _KEPT_CONNECTIONS
    # One more try gets past a kept connection that went stale. A POST is never sent twice.
    settings.retries = 1
    # The client has no other way to bound a WebSocket's handshake.
    websocket.setdefaulttimeout(_CALL_SECONDS)
    return ApiClient(settings)


class Namespace:
    """Takes and gives plain JSON: the client's typed models take seconds to load."""

    def __init__(self, client: ApiClient, name: str) -> None:
        self._client, self.name = client, name

    @property
    def identity(self) -> str:
        """From inside, every cluster has much the same address, but its own authority."""
        settings = self._client.configuration
        authority = Path(settings.ssl_ca_cert).read_bytes() if settings.ssl_ca_cert else b""
        return f"{self.name}@{hashlib.sha256(authority or settings.host.encode()).hexdigest()[:16]}"

    def create_pod(self, pod: Object) -> Object:
        return self._call("POST", _PODS, body=pod)

    def pod(self, name: str) -> Object:
        return self._call("GET", _POD, name)

    def pod_names(self, selector: str) -> list[str]:
        listed = self._call("GET", _PODS, query={"labelSelector": selector})
        return [pod["metadata"]["name"] for pod in listed["items"]]

    def label_pod(self, name: str, labels: Mapping[str, str]) -> None:
        self._call("PATCH", _POD, name, body={"metadata": {"labels": labels}})

    def delete_pod(self, name: str, *, force: bool = False) -> None:
        """With `force` the pod is forgotten at once, with no word from its node."""
        with suppress(NotFound):
            self._call("DELETE", _POD, name, query={"gracePeriodSeconds": "0"} if force else {})

    def network_policies(self) -> list[Object]:
        return list(self._call("GET", _POLICIES)["items"])

    def attach(self, name: str) -> websocket.WebSocket:
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), "true")
        _, url, headers, *_ = self._request("GET", f"{_POD}/attach", name, streams)
        # The API server passes this version on to the node as it is, so a ping tests the whole way.
        headers["sec-websocket-protocol"] = ws_client.V4_CHANNEL_PROTOCOL
        try:
            attached: websocket.WebSocket = ws_client.create_websocket(
                self._client.configuration, ws_client.get_websocket_url(url), headers
            )
        except websocket.WebSocketBadStatusException as error:
            raise self._refusal(error.status_code, error.resp_body or b"") from error
        except (websocket.WebSocketException, OSError) as error:
            raise SandboxUnavailable(
                "The pod's node did not answer through the API server. Send the code again."
            ) from error
        return attached

    def _request(
        self,
        method: str,
        path: str,
        name: str,
        query: Mapping[str, str] | None,
        body: Object | None = None,
    ) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return self._client.param_serialize(
            method,
            path,
            path_params={"namespace": self.name, "name": name},
            query_params=list((query or {}).items()),
            header_params={"Accept": "application/json", "Content-Type": kind},
            body=body,
            auth_settings=["BearerToken"],
        )

    def _call(
        self,
        method: str,
        path: str,
        name: str = "",
        *,
        query: Mapping[str, str] | None = None,
        body: Object | None = None,
    ) -> Object:
        try:
            _, url, headers, sent, _ = self._request(method, path, name, query, body)
            answer = self._client.call_api(method, url, headers, sent, None, _CALL_SECONDS)
            contents = answer.read()
            if answer.status >= HTTPStatus.MULTIPLE_CHOICES:
                raise self._refusal(answer.status, contents)
            return dict(json.loads(contents))
        except _TRANSPORT_ERRORS as error:
            is_tls = isinstance(getattr(error, "reason", None), urllib3.exceptions.SSLError)
            raise SandboxUnavailable(
                "The Kubernetes API server's certificate was refused. Check the kubeconfig."
                if is_tls
                else "The Kubernetes API server does not answer. Try again once it is back."
            ) from error

    def _refusal(self, status: int, contents: bytes) -> SandboxUnavailable:
        cause = f"Status {status}."
        with suppress(ValueError, KeyError, TypeError):
            cause = quoted(json.loads(contents)["message"])
        if "exceeded quota" in cause:
            return SandboxUnavailable(
                f"The quota of the namespace {self.name} is used up. Try again later, or have it "
                f"raised. Kubernetes says: {cause}"
            )
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            cause += " Compare the cluster with deploy/kubernetes/sandboxes."
        kind = NotFound if status == HTTPStatus.NOT_FOUND else SandboxUnavailable
        return kind(f"Kubernetes refused: {cause}")


def quoted(message: str) -> str:
    """The cluster's own words, as one sentence of bounded length."""
    return " ".join(message.split())[:_QUOTED_LENGTH].rstrip(".") + "."
