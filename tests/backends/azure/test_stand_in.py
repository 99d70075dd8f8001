import ssl

import aiohttp
import pytest
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock
from autogen_ext.code_executors.azure import ACADynamicSessionsCodeExecutor
from azure.identity import EnvironmentCredential

pytestmark = pytest.mark.slow


async def test_autogens_own_executor_accepts_the_stand_in(pool, tmp_path, monkeypatch):
    # aiohttp reads the trusted certificates once, as it is imported.
    monkeypatch.setattr(aiohttp.connector, "_SSL_CONTEXT_VERIFIED", ssl.create_default_context())
    credential, token = EnvironmentCredential(disable_instance_discovery=True), CancellationToken()
    executor = ACADynamicSessionsCodeExecutor(pool.pool, credential, work_dir=tmp_path)
    (tmp_path / "in.txt").write_text("stressed")

    async def run(code):
        result = await executor.execute_code_blocks([CodeBlock(code, "python")], token)
        return result.exit_code, result.output

    await executor.upload_files(["in.txt"], token)
    first = await run("word = open('in.txt').read()\nprint(word)")
    second = await run("with open('out.txt', 'w') as file: file.write(word[::-1])\n6 * 7")
    failed = await run("1 / 0")
    await executor.download_files(["out.txt"], token)

    assert (first, second) == ((0, "stressed\n"), (0, "42"))
    assert (failed[0], "ZeroDivisionError" in failed[1]) == (1, True)
    assert (tmp_path / "out.txt").read_text() == "desserts"
