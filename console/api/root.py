"""Joins the routers, and gives every error the same shape."""

import logging
from typing import Any

from django.db import OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from approvals.errors import Refusal, cannot_record
from console import refusals
from console.api import agents, auditors
from console.api.auth import BAD_TOKEN
from console.api.schemas import Problem

logger = logging.getLogger(__name__)

api = NinjaAPI(title="Mayrun", version="1", urls_namespace="api", docs_url=None)
api.add_router("", agents.router)
api.add_router("", auditors.router)


def _problem(status: int, error: str, message: str) -> HttpResponse:
    return JsonResponse(Problem(error=error, message=message).model_dump(), status=status)


@api.exception_handler(Refusal)
def _refused(request: HttpRequest, refusal: Any) -> HttpResponse:
    return _problem(refusals.status_of(refusal), refusals.code_of(refusal), str(refusal))


@api.exception_handler(AuthenticationError)
def _bad_token(request: HttpRequest, error: Any) -> HttpResponse:
    return _problem(401, "bad_token", BAD_TOKEN)


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, error: Any) -> HttpResponse:
    return _problem(404, "not_found", "This token has no such session, request or file.")


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: Any) -> HttpResponse:
    return _problem(error.status_code, "invalid", f"{error.message}. Send JSON in UTF-8.")


@api.exception_handler(ValidationError)
def _malformed(request: HttpRequest, error: Any) -> HttpResponse:
    faults = (
        f"{'.'.join(map(str, fault['loc'][2:] or fault['loc'][-1:]))[:80]!a}: {fault['msg']}."
        for fault in error.errors[:5]
    )
    return _problem(400, "invalid", " ".join(faults))


@api.exception_handler(OSError)
@api.exception_handler(OperationalError)
def _cannot_record(request: HttpRequest, error: Any) -> HttpResponse:
    logger.error("The record could not be written", exc_info=error)
    return _problem(507, "cannot_record", cannot_record(error))
