"""What the client assumes of CPython's private exit hook. No console is needed."""

import subprocess
import sys

# Asyncio looks up the console's name in a thread, so this stands in for leaving a session.
PROGRAM = """
import asyncio, os, time
from mayrun import _background, _on_demand

class Requests:
    async def leave(self):
        await asyncio.to_thread(print, "left")

loop, requests = _background.background_loop(), Requests()
# Opening a session starts that thread. Python 3.12.1 can start none as it exits.
_background.Job(loop, asyncio.to_thread(time.sleep, 0)).blocking_result()
_on_demand._opened[requests] = (os.getpid(), loop)
"""


def test_a_session_can_still_use_threads_as_the_process_exits():
    ended = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=False)

    assert (ended.stdout, ended.stderr) == (b"left\n", b"")
