import argparse
import signal
import sys
from functools import partial

from mayrun._adapters import needing_extra
from mayrun._adapters.mcp.remote import Series
from mayrun._adapters.mcp.tools import MAX_WAIT_SECONDS, WAIT_SECONDS
from mayrun._errors import MayrunError
from mayrun._models import Settings, check_key


def main() -> None:
    settings, wait, shows_pictures = _options()
    try:
        with needing_extra("mcp", "mayrun-mcp"):
            from mayrun._adapters.mcp.server import Tools
        check_key(settings.key)
        series = Series(settings, shows_pictures=shows_pictures)
        series.gateway.check_files()
    except (ImportError, MayrunError) as error:
        sys.exit(str(error))

    def leave_and_die(number: int, _: object) -> None:
        # An exception would wait for the SDK's thread, which is blocked on standard input.
        signal.signal(number, signal.SIG_DFL)
        series.gateway.leave().blocking_result()
        signal.raise_signal(number)

    signal.signal(signal.SIGINT, leave_and_die)
    signal.signal(signal.SIGTERM, leave_and_die)
    try:
        Tools(series, wait).run("stdio")
    finally:
        series.gateway.leave().blocking_result()


def _options() -> tuple[Settings, float, bool]:
    parser = argparse.ArgumentParser(
        prog="mayrun-mcp",
        description="Serve a run_code tool over MCP on standard input and output. Its code is "
        "reviewed and run by the console at MAYRUN_URL, with the token in MAYRUN_TOKEN.",
    )
    add = parser.add_argument
    add("--title", default="MCP session", help="what reviewers see first")
    add("--key", help="names a session that outlives this process")
    add(
        "--wait",
        type=float,
        default=WAIT_SECONDS,
        metavar="SECONDS",
        help=f'until a call answers "Still waiting" (default: {WAIT_SECONDS})',
    )
    add("--no-pictures", action="store_true", help="for a model that cannot see")
    add("--input", action="append", default=[], metavar="PATH", help="a file or folder; repeatable")
    add("--work-dir", metavar="PATH", help="a folder that goes up, and gets changes back")
    repeat = partial(add, action="append", default=[], metavar="GLOB")
    repeat("--writable", help="files that the task is meant to change; repeatable")
    repeat("--exclude", help="files that stay behind; repeatable")
    repeat("--confidential", help="files that make every result wait for a person; repeatable")
    repeat("--dataset", metavar="NAME", help="one that the console holds; repeatable")
    add("--timeout", type=int, metavar="SECONDS", help="for each run")
    add("--profile", default="default", help="the sandbox profile")
    add("--on-behalf-of", metavar="NAME", help="whom the agent works for")
    given = vars(parser.parse_args())
    given |= {key: tuple(value) for key, value in given.items() if isinstance(value, list)}
    wait, shows_pictures = given.pop("wait"), not given.pop("no_pictures")
    if not 1 <= wait <= MAX_WAIT_SECONDS:
        parser.error(f"--wait takes from 1 to {MAX_WAIT_SECONDS} seconds")
    settings = Settings(inputs=given.pop("input"), datasets=given.pop("dataset"), **given)
    return settings, wait, shows_pictures
