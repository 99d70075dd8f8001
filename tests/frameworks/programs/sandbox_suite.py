"""LangChain's own tests of a sandbox. `test_deepagents_suite.py` runs this file under pytest."""

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

from mayrun import Console

LONG_OUTPUT = "An answer has at most 20,000 characters, all of them checked and on the record."


class TestMayrun(SandboxIntegrationTests):
    @property
    def sandbox_root_dir(self):
        return "/workspace/suite/"

    @pytest.fixture(scope="class")
    def sandbox(self):
        with Console.from_env().session("LangChain's sandbox tests") as session:
            yield session.deepagents_backend()

    @pytest.mark.xfail(reason=LONG_OUTPUT, strict=True, raises=AssertionError)
    def test_execute_large_stdout_payload(self, sandbox_backend):
        super().test_execute_large_stdout_payload(sandbox_backend)

    @pytest.mark.xfail(reason=LONG_OUTPUT, strict=True, raises=AssertionError)
    async def test_aexecute_large_stdout_payload(self, sandbox_backend):
        await super().test_aexecute_large_stdout_payload(sandbox_backend)
