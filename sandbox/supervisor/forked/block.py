"""Turns a spare into the interpreter that `python script.py` would have started."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys
from importlib import _bootstrap_external, machinery

from sandbox.supervisor import hooks
from sandbox.supervisor.forked import libraries, process, quick_exit
from sandbox.supervisor.forked.wire import take_descriptor

# ruff: noqa: PTH108, PTH120, PTH123 (pathlib is slow to import)


def await_and_prepare(line: _socket.socket) -> None:
    ending = quick_exit.Ending()
    output = take_descriptor(line)[1]
    order = b"".join(iter(lambda: line.recv(1 << 16), b""))
    line.close()
    command, environment, oom_score, rules = marshal.loads(order)
    script, compiled = command[-1], sys.argv[0]

    os.setsid()
    # The server's own standard input would take its flags from one run to the next.
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(nothing)
    os.close(output)
    os.chdir(rules[0])
    process.set_dumpable(True)
    process.set_oom_score(oom_score)
    _signal.signal(_signal.SIGINT, _signal.default_int_handler)
    os.environ.update(environment)
    try:
        _compile(script, compiled)
    except Exception:  # noqa: BLE001 (a fresh interpreter has its own words for each)
        os.execve(command[0], command, environment)

    sys.argv[:] = [script]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[:] = command
    hooks.install(*rules)
    libraries.forget_the_server()
    _pose_as(script, compiled)
    ending.arm()


def _compile(script: str, target: str) -> None:
    """The interpreter has settled on a path, but compiled code can name any source."""
    with open(script, "rb") as file:
        code = compile(file.read(), script, "exec", dont_inherit=True)
    with open(target, "xb") as file:
        file.write(_bootstrap_external.MAGIC_NUMBER + bytes(12) + marshal.dumps(code))


def _pose_as(script: str, compiled: str) -> None:
    """The interpreter's last step before the code is to make `__main__` a loader, so act there."""
    main = vars(sys.modules["__main__"])
    file = main.pop("__file__", script)

    def last_step(name: str, _: str) -> machinery.SourceFileLoader:
        vars(_bootstrap_external)["SourcelessFileLoader"] = machinery.SourcelessFileLoader
        os.unlink(compiled)
        main["__file__"] = file
        sys.path[0] = os.path.dirname(os.path.realpath(script))
        return machinery.SourceFileLoader(name, script)

    vars(_bootstrap_external)["SourcelessFileLoader"] = last_step
