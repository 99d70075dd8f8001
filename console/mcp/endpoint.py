"""/mcp: who may call, and which part answers."""

import json

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.views.decorators.csrf import csrf_exempt

from approvals.db import wakeups
from approvals.errors import Forbidden, Refusal, TooFast
from approvals.models import Token
from approvals.models.status import LIVE
from approvals.queries.instructions import instructions_for
from console.api import problems, rate
from console.api.auth import caller
from console.mcp import calls
from console.mcp.messages import REFUSED, Fault, Message
from console.mcp.options import Options
from console.mcp.session import session_of
from mayrun._adapters.mcp import tools
from mayrun._adapters.mcp.tools import BadCall, Reply


# No cookie counts here, only the token.
@csrf_exempt
def serve(http: HttpRequest) -> HttpResponseBase:
    message = None
    try:
        token = _caller(http)
        if http.method != "POST":
            refusal = Fault(REFUSED, "This is an MCP server. It takes only POST.", 405)
            response = refusal.response(None)
            response["Allow"] = "POST"
            return response
        message = Message.of(http.body)
        message.check_version(http)
        return _answer(http, token, Options.of(http.GET), message)
    except Fault as fault:
        return fault.response(message.id if message else None)
    except Refusal as error:
        return _as_a_fault(problems.refused(error), message)
    except problems.DATABASE_FAULTS as error:
        return _as_a_fault(problems.database_failed(error), message)


def _caller(http: HttpRequest) -> Token:
    own = (None, f"{http.scheme}://{http.get_host()}", settings.MAYRUN_PUBLIC_ORIGIN or None)
    if http.headers.get("Origin") not in own:
        raise Forbidden("A page of another site may not call this console.")
    scheme, _, secret = http.headers.get("Authorization", "").partition(" ")
    return caller(secret if scheme.lower() == "bearer" else "", Token.Role.AGENT)


def _answer(
    http: HttpRequest, token: Token, options: Options, message: Message
) -> HttpResponseBase:
    if message.id is None:
        if message.method == "notifications/cancelled":
            group = calls.cancellation_group(token, options, message.params.cancelled)
            wakeups.send_on_commit(group)
        return HttpResponse(status=202, content_type="application/json")
    if message.method == "tools/call":
        return _call(http, token, options, message)
    rate.admit(token, lambda: None)
    if message.method != "tools/list":
        return JsonResponse(message.about_the_server())
    session = session_of(token, options)
    instructions = instructions_for(session) if session and not session.ended_at else ""
    return JsonResponse(message.listing(tools.listing(instructions)))


def _call(http: HttpRequest, token: Token, options: Options, message: Message) -> HttpResponseBase:
    """What the model can put right, or wait out, is the tool's reply and not a fault."""
    name = message.params.name

    def stake() -> str | None:
        session = session_of(token, options) if name == "wait_for_result" else None
        live = session and session.requests.filter(status__in=LIVE).first()
        return live.status if live else None

    try:
        # As in the API, the limit never costs an approval or stands in the way of giving up.
        if name != "withdraw_code":
            rate.admit(token, stake)
        call = tools.parsed_call(name, message.params.arguments)
    except TooFast as error:
        reply = Reply.delayed(f"{error} It can call again in {error.retry_after} s.")
    except BadCall as error:
        reply = Reply(str(error), is_error=True)
    else:
        return calls.answer_in_time(http, token, options, message, call)
    return JsonResponse(message.answered(reply.to_json()))


def _as_a_fault(problem: HttpResponse, message: Message | None) -> HttpResponse:
    """The API's status and headers, with a body whose message a host shows."""
    fault = Fault(REFUSED, json.loads(problem.content)["message"])
    problem.content = fault.response(message.id if message else None).content
    return problem
