"""Joins the routers, and turns each exception into its error."""

from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.operation import Operation

from approvals.actions.tokens import BAD_TOKEN
from approvals.errors import Refusal
from console.api import agents, auditors, files, openapi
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
api.add_router("", auditors.router)


@api.exception_handler(Refusal)
def _refused(request: HttpRequest, refusal: Any) -> HttpResponse:
    return refused(refusal)


@api.exception_handler(AuthenticationError)
def _no_token(request: HttpRequest, error: Any) -> HttpResponse:
    return problem("bad_token", BAD_TOKEN)


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, error: Any) -> HttpResponse:
    return not_found()


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: Any) -> HttpResponse:
    return problem("invalid", f"{error.message}. Send JSON in UTF-8.")


@api.exception_handler(ValidationError)
def _malformed(request: HttpRequest, error: Any) -> HttpResponse:
    faults = (
        f"{'.'.join(map(str, fault['loc'][2:] or fault['loc'][-1:]))[:80]!a}: {fault['msg']}."
        for fault in error.errors[:5]
    )
    return problem("invalid", " ".join(faults))


@api.exception_handler(OSError)
def _cannot_record(request: HttpRequest, error: Any) -> HttpResponse:
    return unrecorded(error)


@api.exception_handler(InterfaceError)
@api.exception_handler(OperationalError)
def _no_database(request: HttpRequest, error: Any) -> HttpResponse:
    return database_failed(error)
