import asyncio
import os
import re
import signal
from contextlib import asynccontextmanager


class Demo:
    def __init__(self, process):
        self._process = process
        self.printed = ""

    async def until(self, pattern):
        while not (found := re.search(pattern, self.printed)):
            line = await self._process.stdout.readline()
            assert line, self.printed
            self.printed += line.decode()
        return found


@asynccontextmanager
async def running_demo(command, data, *options, **environment):
    """It must end cleanly on Ctrl-C."""
    process = await asyncio.create_subprocess_exec(
        *command,
        *("demo", "--port", "0", *options),
        env=os.environ | {"MAYRUN_DATA": str(data), "CONSOLE_SECRET": "s3cret"} | environment,
        cwd=data.parent,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        yield Demo(process)
    finally:
        if process.returncode is None:
            process.send_signal(signal.SIGINT)
        rest = (await process.communicate())[0].decode()
    assert process.returncode == 0, rest
    assert "Traceback" not in rest
