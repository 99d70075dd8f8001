"""`mayrun demo --model`, against a local server that speaks the chat completions API."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.rig.demo import running_demo

COUNTING = "```python\nimport pandas as pd\nprint('rows:', len(pd.read_csv('upi.csv')))\n```"


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append((self.path, self.headers["Authorization"], asked["model"]))
        self.server.system_message = asked["messages"][0]["content"]
        heard = asked["messages"][-1]["content"]
        reply = f"I heard {heard}. TERMINATE" if heard.startswith("rows") else COUNTING
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": reply},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": asked["model"], "choices": [choice]}).encode())


@pytest.fixture
def endpoint():
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.slow
async def test_a_model_takes_the_scripts_place(endpoint, tmp_path):
    options = ["--model", "local-1", "--base-url", f"http://127.0.0.1:{endpoint.server_port}/v1"]
    command = [sys.executable, "-m", "console"]

    async with running_demo(command, tmp_path / "data", *options, OPENAI_API_KEY="k") as demo:
        await demo.until("Ctrl-C")

    assert "I heard rows: 100000" in demo.printed
    assert "failed.csv" in endpoint.system_message
    assert "scripted" not in demo.printed
    assert endpoint.calls == [("/v1/chat/completions", "Bearer k", "local-1")] * 2
