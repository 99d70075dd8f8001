from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.urls import resolve
from django.utils.deprecation import MiddlewareMixin

PATHS = ("/healthz", "/readyz", "/metrics")


class AnswerProbesFirst(MiddlewareMixin):
    """Monitors ask each process by its own address, without TLS. The host checks would refuse."""

    def process_request(self, request: HttpRequest) -> HttpResponseBase | None:
        return resolve(request.path).func(request) if request.path in PATHS else None
