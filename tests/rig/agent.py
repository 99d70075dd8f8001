"""A token's holder, calling the API in the test's own process."""

import json

from django.test import Client

from tests.rig.cast import FLAGGED, key


class Agent:
    def __init__(self, cast, secret=None):
        self._session = cast.session
        self._http = Client(headers={"Authorization": f"Bearer {secret or cast.secret}"})

    def call(self, method, path, body=b""):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return self._http.generic(method, f"/api/v1{path}", content, "application/json")

    def open(self, **fields):
        return self.call("POST", "/sessions", {"key": key(), "title": "Mine"} | fields)

    def submit(self, session=None, **fields):
        body = {"key": key(), "blocks": [{"language": "python", "code": FLAGGED}]} | fields
        return self.call("POST", f"/sessions/{(session or self._session).id}/requests", body)

    def upload(self, archive, session=None):
        return self.call("PUT", f"/sessions/{(session or self._session).id}/inputs", archive)
