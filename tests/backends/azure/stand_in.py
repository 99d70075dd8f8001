"""A session pool and its token service, on the loopback address. It isolates nothing.

It speaks the API version that Mayrun uses, and the older one that AutoGen's executor uses.
"""

import json
import re
import secrets
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import trustme
from flask import Flask, abort, make_response, request
from werkzeug.serving import WSGIRequestHandler, make_server

PATH = "/subscriptions/1234/resourceGroups/data/sessionPools/agents"
CURRENT, OLDER = "2025-10-02-preview", "2024-02-02-preview"
SCOPE = "https://dynamicsessions.io/.default"
SECRET = "the-client-secret"
IDENTIFIER = re.compile(r"[A-Za-z0-9|&^%$#(){}\[\];<>-]{4,128}")
UPLOAD_BYTES, OUTPUT_LENGTH, RUN_SECONDS = 128_000_000, 4096, 220


@dataclass
class Fault:
    """The answer to the next calls that match, in place of their work or after it."""

    status: int
    when: Callable[[], bool] = lambda: True
    times: int = 1
    after_the_work: bool = False
    headers: dict | None = None


class Session:
    def __init__(self, folder):
        self.files = folder
        folder.mkdir()
        self._lock = threading.Lock()
        self._interpreter = subprocess.Popen(
            [sys.executable, "-I", Path(__file__).with_name("interpreter.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": "/usr/bin:/bin", "SESSION_SECRET": "azure's own"},
            cwd=folder,
            text=True,
        )

    def execute(self, code):
        with self._lock:
            cell = json.dumps(code.replace("/mnt/data", str(self.files)))
            print(cell, file=self._interpreter.stdin, flush=True)
            answer = json.loads(self._interpreter.stdout.readline())
        return {key: text[:OUTPUT_LENGTH] for key, text in answer.items()}

    def end(self):
        with self._lock:
            self._interpreter.communicate()


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


def error(status, code, message, headers=None):
    body = {"error": {"code": code, "message": message}}
    return make_response(body, status, {"x-ms-error-code": code} | (headers or {}))


class StandIn:
    def __init__(self, folder):
        self._folder = folder
        self.sessions, self.tokens, self.faults = {}, {}, []
        # Every path asked for, every identifier named, and every cell that was sent.
        self.paths, self.identifiers, self.cells = [], set(), []
        self.token_seconds, self.most_sessions = 3600, 50
        # Why every execution fails before its code runs, if it does.
        self.breakdown = ""
        self.authority = trustme.CA()
        self.authority.cert_pem.write_to_path(folder / "authority.pem")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert("127.0.0.1").configure_cert(tls)
        self._server = make_server("127.0.0.1", 0, self._app(), True, 1, Quiet, ssl_context=tls)
        self.origin = f"https://127.0.0.1:{self._server.port}"
        self.pool = self.origin + PATH
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def environment(self):
        return {
            "AZURE_AUTHORITY_HOST": self.origin,
            "AZURE_TENANT_ID": "our-tenant",
            "AZURE_CLIENT_ID": "our-client",
            "AZURE_CLIENT_SECRET": SECRET,
            "SSL_CERT_FILE": str(self._folder / "authority.pem"),
            "REQUESTS_CA_BUNDLE": str(self._folder / "authority.pem"),
            # A call meant for any other host would come here, and be refused.
            **dict.fromkeys(("http_proxy", "https_proxy"), self.origin),
            "no_proxy": "127.0.0.1",
        }

    def end_sessions(self):
        while self.sessions:
            self.sessions.popitem()[1].end()

    def close(self):
        self._server.shutdown()
        self.end_sessions()

    def _app(self):
        app = Flask(__name__)
        app.config["MAX_CONTENT_LENGTH"] = UPLOAD_BYTES
        app.before_request(self._admit)
        app.after_request(lambda response: self._fault(after_the_work=True) or response)
        app.get("/our-tenant/v2.0/.well-known/openid-configuration")(self._describe_tenant)
        app.post("/our-tenant/oauth2/v2.0/token")(self._issue_token)
        self._versions = {}
        for version, method, path, view in (
            (CURRENT, "POST", "executions", self._execute),
            (CURRENT, "POST", "files", self._upload),
            (CURRENT, "GET", "files/<name>/content", self._download),
            (CURRENT, "DELETE", "session", self._end),
            (OLDER, "POST", "code/execute", self._execute_as_before),
            (OLDER, "POST", "files/upload", self._upload),
            (OLDER, "GET", "files/content/<name>", self._download),
            (OLDER, "GET", "files", self._list_as_before),
        ):
            self._versions[endpoint := f"{method} {path}"] = version
            app.add_url_rule(f"{PATH}/{path}", endpoint, view, methods=[method])
        return app

    def _describe_tenant(self):
        tenant = f"{self.origin}/our-tenant"
        return {
            "issuer": f"{tenant}/v2.0",
            "authorization_endpoint": f"{tenant}/oauth2/v2.0/authorize",
            "token_endpoint": f"{tenant}/oauth2/v2.0/token",
        }

    def _issue_token(self):
        if (request.form["client_secret"], request.form["scope"]) != (SECRET, SCOPE):
            return {"error": "invalid_client", "error_description": "The secret is wrong."}, 401
        self.tokens[token := secrets.token_hex()] = time.monotonic() + self.token_seconds
        return {"token_type": "Bearer", "access_token": token, "expires_in": self.token_seconds}

    def _admit(self):
        self.paths.append(request.path)
        request.get_data()
        if request.endpoint not in self._versions:
            return None
        token = request.authorization and request.authorization.token
        if self.tokens.get(token, 0) < time.monotonic():
            return error(401, "Unauthorized", "The token is not valid.")
        if request.args.get("api-version") != self._versions[request.endpoint]:
            return error(400, "InvalidApiVersion", "This version has no such operation.")
        if not IDENTIFIER.fullmatch(request.args["identifier"]):
            return error(400, "InvalidIdentifier", "The identifier is not valid.")
        self.identifiers.add(request.args["identifier"])
        if request.endpoint == "POST executions":
            self.cells.append(request.json["code"])
        return self._fault(after_the_work=False)

    def _fault(self, after_the_work):
        for fault in self.faults if request.endpoint in self._versions else ():
            if fault.times and fault.after_the_work == after_the_work and fault.when():
                fault.times -= 1
                said = f"A fault in session {request.args['identifier']}."
                return error(fault.status, "Injected", said, fault.headers)
        return None

    def _session(self):
        identifier = request.args["identifier"]
        if identifier not in self.sessions:
            if len(self.sessions) >= self.most_sessions:
                abort(error(429, "TooManySessions", "The pool has no free session."))
            self.sessions[identifier] = Session(self._folder / secrets.token_hex(8))
        return self.sessions[identifier]

    def _execute(self):
        order = request.json
        kinds = (order["codeInputType"], order["executionType"])
        if kinds != ("Inline", "Synchronous") or order["timeoutInSeconds"] > RUN_SECONDS:
            return error(400, "InvalidRequest", "The request is not valid.")
        if self.breakdown:
            fault = {"error": {"code": "Injected", "message": self.breakdown}}
            return {"id": secrets.token_hex(8), "status": "Failed", "error": fault}
        answer = self._session().execute(order["code"])
        return {
            "id": secrets.token_hex(8),
            "identifier": request.args["identifier"],
            "executionType": "Synchronous",
            "status": "Failed" if answer["stderr"] else "Succeeded",
            "result": {"executionResult": answer.pop("result"), **answer},
        }

    def _execute_as_before(self):
        answer = self._session().execute(request.json["properties"]["code"])
        return {"properties": answer | {"status": "Failure" if answer["stderr"] else "Success"}}

    def _upload(self):
        file = request.files["file"]
        file.save(path := self._session().files / Path(file.filename).name)
        return {"name": path.name, "type": "File", "sizeInBytes": path.stat().st_size}

    def _download(self, name):
        if not (path := self._session().files / name).is_file():
            return error(404, "FileNotFound", "There is no such file.")
        return path.read_bytes(), {"Content-Type": "application/octet-stream"}

    def _list_as_before(self):
        files = self._session().files.iterdir()
        return {"value": [{"properties": {"filename": file.name}} for file in files]}

    def _end(self):
        if not (session := self.sessions.pop(request.args["identifier"], None)):
            return error(404, "SessionNotFound", "There is no such session.")
        session.end()
        return "", 204
