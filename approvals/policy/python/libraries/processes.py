"""Other programs, threads and pools."""

from functools import partial

from approvals.policy.common.wordlists import expand
from approvals.policy.python.engine import containers, embedded, lazy, registry
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import UNKNOWN, Call, Values

registry.ORDINARY.add(
    """threading concurrent.futures
    asyncio.{run,gather,sleep,wait,wait_for,create_task,as_completed,to_thread,timeout,TaskGroup}
    asyncio.{Queue,Lock,Event,Semaphore,TimeoutError,CancelledError}"""
)
registry.NETWORK.names.add("asyncio.{open_connection,open_unix_connection,start_*}")
registry.NETWORK.names.add("multiprocessing.connection")
registry.PROCESS.names.add(
    """subprocess multiprocessing pty pexpect sh plumbum psutil signal webbrowser antigravity docker
    resource pipes _posixsubprocess asyncio.{create_subprocess_*,subprocess}
    concurrent.futures.{ProcessPoolExecutor,process}"""
)
registry.INSTALLED.add("pexpect psutil ptyprocess")
registry.PROCESS.attributes.add("Popen check_output check_call getoutput")
registry.MAY_CALL_PIP.add(
    "subprocess subprocess.{run,call,check_call,check_output,DEVNULL,PIPE,CalledProcessError}"
)
registry.IMPLIED.update(subprocess="subprocess")
registry.CONSUMING.add("asyncio.run")
for name in expand("subprocess.{run,call,check_call,check_output,Popen,getoutput,getstatusoutput}"):
    registry.CHECKED_CALLS.add(name, partial(embedded.run_command, name))


@registry.METHODS.on("submit")
def _submit(scope: Scope, call: Call) -> Values:
    """A pool works in its own time, so the call may happen at any later line."""

    def read() -> Values:
        scope.escape(scope.invoke(call.get(0), call.with_positional(call.positional[1:])))
        return UNKNOWN

    if not call.positional:
        return scope.escape_arguments(call)
    return lazy.follow(scope, read, call.everything(), None)


@registry.METHODS.on("map")
def _map(scope: Scope, call: Call) -> Values:
    if len(call.positional) < 2:
        return scope.escape_arguments(call)
    return lazy.follow(scope, partial(containers.mapped, scope, call), call.everything(), None)
