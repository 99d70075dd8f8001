"""Sends what is in the outbox, at least once. A message has a link, and quotes nobody.

Only an agent's own webhook is given that agent's keys.
"""

import base64
import hmac
import json
import secrets
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import httpx
from apprise import Apprise, NotifyFormat
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from approvals.actions import notifications
from approvals.audit.log import timestamp
from approvals.db import locks
from approvals.errors import Conflict, Invalid
from approvals.models import Delivery, Request, Status
from approvals.queries import routes
from approvals.queries.assignees import hand_overs
from approvals.time_spans import time_span

SECRET_PREFIX = "whsec_"
WEBHOOK_SECONDS = 10
DESTINATIONS_AT_ONCE = 8
BATCH = 20


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    data: dict[str, object]


def secret_for(url: str) -> str:
    """A new signing secret if the URL is a plain webhook, or nothing if apprise knows it."""
    if Apprise.instantiate(url):
        return ""
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise Invalid("That is neither an apprise URL, such as mailto://…, nor an http(s) webhook.")
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


class Notifier:
    def __init__(self, console_url: str) -> None:
        self._console_url = console_url
        self._pool = ThreadPoolExecutor(DESTINATIONS_AT_ONCE, "notifier")
        self._rounds: dict[int, Future[None]] = {}
        self._has_sealed = False

    def deliver_due(self) -> None:
        """Each destination is served apart, so one that hangs holds up no other."""
        if not self._has_sealed:
            # Only a web process calls this, and each is known to have the console's key.
            notifications.seal_stored()
            self._has_sealed = True
        for key in [key for key, each in self._rounds.items() if each.done()]:
            self._rounds.pop(key).result()
        due = Delivery.objects.filter(due_at__lte=timezone.now())
        for key in set(due.values_list("destination_id", flat=True)) - self._rounds.keys():
            self._rounds[key] = self._pool.submit(self._serve, key)

    def deliver(self, delivery: Delivery) -> str:
        """Return what went wrong, if anything."""
        if notifications.drop_if_settled(delivery):
            return ""
        send = _post_signed if delivery.destination.secret else _send_by_apprise
        try:
            error = send(delivery, self._message(delivery))
        except Conflict as unreadable:
            error = str(unreadable)
        notifications.note_attempt(delivery, error)
        return error

    def _serve(self, destination_id: int) -> None:
        due = Delivery.objects.filter(destination_id=destination_id, due_at__lte=timezone.now())
        try:
            with locks.exclusive(f"destination-{destination_id}", wait=False) as is_ours:
                for delivery in due.order_by("due_at", "-failures")[: BATCH if is_ours else 0]:
                    if self.deliver(delivery):
                        break
        finally:
            connection.close()

    def _message(self, delivery: Delivery) -> Message:
        team, request = delivery.destination.team.name, delivery.request
        if request and delivery.kind == Delivery.Kind.READY:
            return Message("", "", self._about_ready(request))
        if request is None or request.verdict is None or request.deadline is None:
            url = f"{self._console_url}/"
            body = f"Notifications for the team {team} arrive here.\n{url}"
            return Message("Mayrun: a test", body, {"team": team, "url": url})
        url = self._url_of(request)
        agent, held = request.session.token.name, getattr(request, "held_result", None)
        findings = list(map(str, held.concerns if held else request.verdict.categories))
        minutes = max(1, round((request.deadline - timezone.now()).total_seconds() / 60))
        later = "The agent can collect the answer later. " if request.is_durable else ""
        escalated = delivery.kind == Delivery.Kind.ESCALATED
        kept = "for a run's result" if held and held.holds_output else "to keep a run's changes"
        wish = kept if held else "to run code"
        title = f"{agent} {'is still waiting' if escalated else 'asks'} {wish}"
        routing = routes.of_waiting([request.id]).get(request.id, routes.Routing())
        groups = [each.group for each in routing.open_routes]
        whom = f"For the group {' and the group '.join(groups)}. " if groups else ""
        if hand_over := hand_overs([request.id]).get(request.id):
            whom += f"Handed to {hand_over.to}. "
            if delivery.kind == Delivery.Kind.HANDED_OVER:
                title = f"{hand_over.by} handed {hand_over.to} a request from {agent}"
        return Message(
            f"Mayrun: {title}",
            f"Team: {team}. {whom}Findings: {', '.join(findings) or 'none'}. "
            f"{later}It expires in about {time_span(minutes * 60)}.\n{url}",
            {
                "team": team,
                "agent": agent,
                "request": str(request.id),
                "status": request.status,
                "durable": request.is_durable,
                "findings": findings,
                "groups": groups,
                "handed_to": hand_over and hand_over.to,
                "expires_at": timestamp(request.deadline),
                "url": url,
            },
        )

    def _about_ready(self, request: Request) -> dict[str, object]:
        session = request.session
        lapses_at = request.deadline if request.status == Status.APPROVED else None
        return {
            "team": request.team.name,
            "agent": session.token.name,
            "session": str(session.id),
            "session_key": session.key if session.is_keyed else None,
            "request": str(request.id),
            "key": request.key,
            "status": request.status,
            "expires_at": lapses_at and timestamp(lapses_at),
            "url": self._url_of(request),
        }

    def _url_of(self, request: Request) -> str:
        return self._console_url + reverse("request", args=[request.id])


def _send_by_apprise(delivery: Delivery, message: Message) -> str:
    service = Apprise(delivery.destination.plain_url)
    sent = service.notify(message.body, message.title, body_format=NotifyFormat.TEXT)
    return "" if sent else "The service did not take it. The console's log has the cause."


def _post_signed(delivery: Delivery, message: Message) -> str:
    """Sent directly, since apprise cannot sign a body."""
    body = json.dumps({"version": 1, "type": delivery.kind, "data": message.data})
    key = base64.b64decode(delivery.destination.plain_secret.removeprefix(SECRET_PREFIX))
    url = delivery.destination.plain_url
    sent_at = str(int(time.time()))
    signature = hmac.digest(key, f"{delivery.id}.{sent_at}.{body}".encode(), "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": str(delivery.id),
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        with httpx.stream(
            "POST", url, content=body, headers=headers, timeout=WEBHOOK_SECONDS
        ) as answer:
            return "" if answer.is_success else f"The webhook answered {answer.status_code}."
    except httpx.HTTPError as error:
        return f"The webhook could not be reached ({type(error).__name__})."
