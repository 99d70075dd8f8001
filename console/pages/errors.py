from django.conf import settings
from django.core.exceptions import TooManyFilesSent
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def problem(http: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    return render(http, "problem.html", {"title": title, "message": message}, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "To reach the console under another host name, set MAYRUN_PUBLIC_URL."
    if isinstance(exception, TooManyFilesSent):
        message = f"Go back, and choose {settings.DATA_UPLOAD_MAX_NUMBER_FILES} files at most."
    return problem(request, 400, "The console cannot answer this", message)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "There is no such page, or it belongs to a team that you are not in."
    return problem(request, 404, "Nothing here", message)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "Nothing was changed. Reload the page and try again."
    return problem(request, 403, "That form was out of date", message)


def server_error(request: HttpRequest) -> HttpResponse:
    # With no request in the context, it renders even when the database is the fault.
    context = {"title": "Something went wrong", "message": "The console's log has the cause."}
    return render(None, "problem.html", context, status=500)
