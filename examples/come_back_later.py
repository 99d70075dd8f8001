"""Submit code now, and collect it when the console calls. Needs MAYRUN_URL and MAYRUN_TOKEN.

The operator adds the webhook, which prints its secret:

    mayrun notify add ready http://127.0.0.1:8080/ --agent TOKEN_NAME
    WEBHOOK_SECRET=whsec_… python come_back_later.py listen 8080
    python come_back_later.py submit order-17
"""

import base64
import hmac
import json
import os
import sys
import time
from email.message import Message
from http.server import BaseHTTPRequestHandler, HTTPServer

from mayrun import Console

CODE = "import socket\nprint('the sandbox is called', socket.gethostname())"
MOST_BYTES = 10_000
MOST_SECONDS_OLD = 300


def advance(job: str) -> None:
    """The same call submits the code, runs it once it is approved, and collects its result."""
    with Console.from_env().session("Name the sandbox", key=job) as session:
        result = session.run_sync(CODE, key="name", wait=0)
        if result.status != "pending":
            session.end_sync()
    print(job, result.status, result.url, result.output, flush=True)


def is_signed(headers: Message, body: bytes) -> bool:
    key = base64.b64decode(os.environ["WEBHOOK_SECRET"].removeprefix("whsec_"))
    sent_at = headers.get("webhook-timestamp", "")
    digest = hmac.digest(key, f"{headers['webhook-id']}.{sent_at}.".encode() + body, "sha256")
    given = headers.get("webhook-signature", "").encode()
    if not hmac.compare_digest(given, b"v1," + base64.b64encode(digest)):
        return False
    return abs(time.time() - int(sent_at)) < MOST_SECONDS_OLD


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length) if 0 < length <= MOST_BYTES else b""
        if not is_signed(self.headers, body):
            self.send_error(401)
            return
        message = json.loads(body)
        # Collect before answering: if that raises, the console sends the message again.
        if message["type"] == "request.ready" and message["data"]["key"] == "name":
            advance(message["data"]["session_key"])
        self.send_response(204)
        self.end_headers()


match sys.argv[1:]:
    case ["submit", job]:
        advance(job)
    case ["listen", port] if "WEBHOOK_SECRET" in os.environ:
        with HTTPServer(("127.0.0.1", int(port)), Handler) as server:
            print("listening", flush=True)
            server.serve_forever()
    case _:
        sys.exit(__doc__)
