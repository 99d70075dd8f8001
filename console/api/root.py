"""Joins the routers, and turns each exception into its error."""

from collections.abc import Callable
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.operation import Operation

from approvals.actions.tokens import BAD_TOKEN
from approvals.errors import Refusal
from console.api import agents, auditors, contents, files, openapi, packs
from console.api.problems import database_failed, not_found, problem, refused, unrecorded
from console.api.reference import Reference


class _Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Generated clients name their methods after it."""
        return str(operation.view_func.__name__)


api = _Api(
    title="Mayrun",
    version="1",
    description=openapi.INTRODUCTION,
    urls_namespace="api",
    docs=Reference(),
)
api.add_router("", agents.router)
api.add_router("", files.router)
api.add_router("", contents.router)
api.add_router("", auditors.router)
api.add_router("", packs.router)


def _malformed(error: ValidationError) -> HttpResponse:
    faults = (
        f"{'.'.join(map(str, fault['loc'][2:] or fault['loc'][-1:]))[:80]!a}: {fault['msg']}."
        for fault in error.errors[:5]
    )
    return problem("invalid", " ".join(faults))


def _answer(kind: type[Exception], answer: Callable[[Any], HttpResponse]) -> None:
    api.add_exception_handler(kind, lambda request, error: answer(error))


_answer(Refusal, refused)
_answer(AuthenticationError, lambda _: problem("bad_token", BAD_TOKEN))
_answer(Http404, lambda _: not_found())
_answer(HttpError, lambda error: problem("invalid", f"{error.message}. Send JSON in UTF-8."))
_answer(ValidationError, _malformed)
_answer(OSError, unrecorded)
_answer(InterfaceError, database_failed)
_answer(OperationalError, database_failed)
