from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.urls import resolve
from django.utils.deprecation import MiddlewareMixin

from console.visible import visible

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
MONITORED = ("/healthz", "/readyz", "/metrics")


class SafePages(MiddlewareMixin):
    """Guards that apply to every response, so that no view or template can forget them."""

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        response.setdefault("Cache-Control", "no-store")
        is_page = response.get("Content-Type", "").startswith("text/html")
        if is_page and isinstance(response, HttpResponse):
            response.content = visible(response.text)
            response["Content-Length"] = len(response.content)
        return response


class AnswerMonitorsFirst(MiddlewareMixin):
    """Monitors ask each process by its own address, without TLS. The host checks would refuse."""

    def process_request(self, request: HttpRequest) -> HttpResponseBase | None:
        path = request.path_info
        return resolve(path).func(request) if path in MONITORED else None
