import argparse
import signal
import sys
from functools import partial

from mayrun._adapters import needing_extra
from mayrun._errors import MayrunError
from mayrun._models import Settings
from mayrun._on_demand import OnDemandGateway


def main() -> None:
    settings = _settings()
    try:
        with needing_extra("mcp", "mayrun-mcp"):
            from mayrun._adapters.mcp.server import server_for
        gateway = OnDemandGateway(settings)
        gateway.check_files()
    except (ImportError, MayrunError) as error:
        sys.exit(str(error))

    def leave_and_die(number: int, _: object) -> None:
        # An exception would wait for the SDK's thread, which is blocked on standard input.
        signal.signal(number, signal.SIG_DFL)
        gateway.leave().blocking_result()
        signal.raise_signal(number)

    signal.signal(signal.SIGINT, leave_and_die)
    signal.signal(signal.SIGTERM, leave_and_die)
    try:
        server_for(gateway).run("stdio")
    finally:
        gateway.leave().blocking_result()


def _settings() -> Settings:
    parser = argparse.ArgumentParser(
        prog="mayrun-mcp",
        description="Serve a run_code tool over MCP on standard input and output. Its code is "
        "reviewed and run by the console at MAYRUN_URL, with the token in MAYRUN_TOKEN.",
    )
    add = parser.add_argument
    add("--title", default="MCP session", help="what reviewers see first")
    add("--input", action="append", default=[], metavar="PATH", help="a file or folder; repeatable")
    add("--work-dir", metavar="PATH", help="a folder that goes up, and gets changes back")
    repeat = partial(add, action="append", default=[], metavar="GLOB")
    repeat("--writable", help="files that the task is meant to change; repeatable")
    repeat("--exclude", help="files that stay behind; repeatable")
    repeat("--confidential", help="files that make every result wait for a person; repeatable")
    add("--timeout", type=int, metavar="SECONDS", help="for each run")
    add("--profile", default="default", help="the sandbox profile")
    add("--on-behalf-of", metavar="NAME", help="whom the agent works for")
    given = vars(parser.parse_args())
    given |= {key: tuple(given[key]) for key in ("input", "writable", "exclude", "confidential")}
    return Settings(inputs=given.pop("input"), **given)
