"""Starts ipykernel, and is its one client: a thread that takes cells from the supervisor."""

from __future__ import annotations

import importlib
import json
import os
import socket
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from typing import Any

import psutil
import zmq
from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp
from traitlets import Type
from traitlets.config import Config

from sandbox.supervisor.jupyter.inside.shell import Shell

_LINE = 3
_CHANNELS = ("shell", "iopub", "stdin", "control")
_CONFIG = {
    "IPKernelApp": {
        # Abstract sockets, since every folder is emptied between runs.
        "transport": "ipc",
        "ip": "@ipykernel",
        **{f"{name}_port": number for number, name in enumerate(_CHANNELS, 1)},
        # Output goes straight to the supervisor, in order with that of child processes.
        "outstream_class": None,
        "ignore_cwd": True,
        "log_level": "CRITICAL",
    },
    "InteractiveShell": {"colors": "nocolor", "xmode": "Plain", "cache_size": 0},
    "HistoryManager": {"enabled": False},
}


class _Kernel(IPythonKernel):
    shell_class = Type(Shell)


class _App(IPKernelApp):
    kernel_class = Type(_Kernel)

    def _leave_out(self) -> None:
        """No other client connects, and nothing is drawn on a screen."""

    init_connection_file = write_connection_file = init_heartbeat = init_gui_pylab = _leave_out


def main() -> None:
    os.set_inheritable(_LINE, False)
    sys.argv[:] = ["cell"]
    sys.path[:] = filter(None, sys.path)
    # The debugger is slow to load, and nobody could use it.
    sys.modules["debugpy"] = None  # type: ignore[assignment]
    app = _App.instance(config=Config(_CONFIG))
    app.initialize([])
    warnings.filterwarnings("ignore", "To exit: use")
    threading.Thread(target=_serve, args=[app], name="cells", daemon=True).start()
    # Cells run inside the kernel's own loop, where `asyncio.run` would refuse to start.
    with suppress(ModuleNotFoundError):  # the first releases of ipykernel 7 do not bring it
        importlib.import_module("nest_asyncio2").apply()
    app.start()
    os._exit(0)


def _serve(app: Any) -> None:
    try:
        client = app.context.socket(zmq.DEALER)
        client.connect(f"ipc://{app.ip}-{app.shell_port}")
        session = app.session.clone()
        (rules,) = (finder for finder in sys.meta_path if hasattr(finder, "renew"))
        session.send(client, "kernel_info_request", {})
        session.recv(client, mode=0)
        line = socket.socket(fileno=_LINE)
        line.sendall(b"\n")
        for order in map(json.loads, line.makefile("rb")):
            rules.renew(order["importable"], order["clashes"])
            line.sendall(json.dumps(_run(app.kernel, session, client, order)).encode() + b"\n")
    except Exception:  # noqa: BLE001
        traceback.print_exc()
    finally:
        os._exit(1)


def _run(kernel: Any, session: Any, client: Any, order: dict[str, Any]) -> dict[str, object]:
    shell = kernel.shell
    importlib.invalidate_caches()
    shell.displays.tables, shell.last_execution_result = order["tables"], None
    request = {"code": order["code"], "silent": False, "allow_stdin": False, "stop_on_error": False}
    session.send(client, "execute_request", request)
    while not client.poll(250):
        # An event loop that sleeps in an `await` does not notice an interrupt by itself.
        kernel.io_loop.add_callback(lambda: None)
    is_ok = session.recv(client, mode=0)[1]["content"]["status"] == "ok"
    status = 0 if is_ok else _status_of(getattr(shell.last_execution_result, "error_in_exec", None))
    if status or order["is_last"]:
        _end_children()
    tables = shell.displays.tables
    return {"token": order["token"], "status": status, "reached_its_end": is_ok, "tables": tables}


def _status_of(error: BaseException | None) -> int:
    code = error.code if isinstance(error, SystemExit) else 1
    return code % 256 if isinstance(code, int) else int(code is not None)


def _end_children() -> None:
    """The supervisor can kill them but not reap them, so they would count as processes."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            child.kill()
            child.wait(1)
