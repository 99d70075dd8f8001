"""What a receipt says of granted hosts, and of the connections that a run made."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mayrun_verify.errors import require
from mayrun_verify.receipt import Event

HOSTS_NAMED = 20


def check_grant(events: Sequence[Event]) -> None:
    """Takes one request's events, in order."""
    granted: Sequence[str] = ()
    for event in events:
        if event.is_erased:
            continue
        if event.kind == "request.judged":
            binding = event.content["binding"]
            granted = binding.get("network", ())
            offered = (binding["profile"].get("network") or {}).get("hosts", ())
            fault = f"The grant in event {event.number}"
            require(set(granted) <= set(offered), f"{fault} has a host that its profile lacks.")
            require(
                not granted or event.data["verdict"] != "allow", f"{fault} was left to the policy."
            )
        if event.kind == "execution.ended":
            connections = event.content["result"].get("traffic", {}).get("connections", ())
            require(
                all(each["host"] in granted for each in connections if each["result"] != "refused"),
                f"The run in event {event.number} reached a host that was not granted.",
            )


def about_grant(event: Event) -> Iterator[str]:
    if event.kind == "request.judged" and (hosts := event.content["binding"].get("network")):
        yield f"APPROVAL GRANTS NETWORK ACCESS TO: {', '.join(hosts)}"
    if event.kind == "execution.ended" and "traffic" in event.content["result"]:
        yield from _about_traffic(event)


def _about_traffic(ended: Event) -> Iterator[str]:
    traffic = ended.content["result"]["traffic"]
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for each in traffic.get("connections", ()):
        totals[each["result"], each["host"]].update(
            {name: each[name] for name in ("count", "sent", "received")}
        )
    yield f"connections: {sum(total['count'] for total in totals.values()):,}"
    refused = 0
    for (result, host), total in sorted(totals.items()):
        if (refused := refused + (result == "refused")) > HOSTS_NAMED:
            continue
        moved = f", {total['sent']:,} bytes sent and {total['received']:,} received"
        yield f"  {total['count']:,} {result}: {host}{moved if result == 'allowed' else ''}"
    if refused > HOSTS_NAMED:
        yield f"  and refused: {refused - HOSTS_NAMED:,} more hosts"
    if not traffic.get("complete"):
        yield "CONNECTIONS MAY BE MISSING: the proxy's log was lost, in whole or in part"
