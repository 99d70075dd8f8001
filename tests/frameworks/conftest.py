import json
import os
import sys
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.frameworks.scene import access_of, client, environment_with

NOT_IN_THE_LOCK = {"google-adk", "langchain-tests"}


class _ChatCompletions(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.heard = [message["content"] for message in asked["messages"]]
        message = {"role": "assistant", "content": self.server.replies.pop(0)}
        answer = {
            "id": "reply",
            "model": asked["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


@pytest.fixture
def model_server():
    """Speaks the chat completions API. It gives `replies` in order; `heard` is its last prompt."""
    with HTTPServer(("127.0.0.1", 0), _ChatCompletions) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def python_with(tmp_path_factory):
    """The Python for an agent's program. `make test-frameworks` gives each extra its own."""

    @cache
    def python(extra, *others):
        names = {extra, *(each.partition("==")[0] for each in others)}
        if not (os.environ.get("TEST_OWN_ENVIRONMENTS") or names & NOT_IN_THE_LOCK):
            return Path(sys.executable)
        return environment_with(tmp_path_factory.mktemp(extra), client(extra), *others)

    return python


@pytest.fixture
def team_in_environment(team, monkeypatch):
    for name, value in access_of(team).items():
        monkeypatch.setenv(name, value)
    return team
