"""Checks that a group's decision, or a standing approval, covered only what its reviewer saw."""

from collections.abc import Iterator, Sequence

from mayrun_verify import require
from mayrun_verify.receipt import Event, Receipt, of_kind
from mayrun_verify.terms import Case


def check_decisions(receipt: Receipt, events: Sequence[Event]) -> None:
    """Takes one request's events."""
    for judged in of_kind(events, "request.judged"):
        if "standing" in judged.data:
            _check_cover(receipt, events, judged)
    for decided in of_kind(events, "request.approved", "request.rejected"):
        if "group" in decided.data:
            _check_member(receipt, events, decided)
        if "standing" in decided.data:
            _check_grant(receipt, events, decided)


def about_decision(receipt: Receipt, event: Event) -> Iterator[str]:
    if "group" in event.data:
        group = _group(receipt, event).data
        count = len(group["requests"])
        yield f"one of {count:,} decided at once, on the page of request {group['request']}"
    if "standing" in event.data:
        granted = _granted(receipt, event)
        data, name = granted.data, granted.content["actor"]
        scope = "this session" if data["for_session"] else "exactly this code from this agent"
        yield f"STANDING APPROVAL {data['standing']}, by {name}, for {scope}"
        yield f"  given with request {data['request']}, until {data['expires_at'][:19]}Z"
        for ended in _of_standing(receipt, "standing.ended", event):
            yield f"  ended at {ended.fields['at'][:19]}Z: {ended.data['end']}"


def _check_member(receipt: Receipt, events: Sequence[Event], decided: Event) -> None:
    group, case = _group(receipt, decided), _case(receipt, events, decided)
    require(
        decided.fields["request"] in group.data["requests"]
        and group.data["approved"] == (decided.kind == "request.approved")
        and _have_one_actor(group, decided)
        and (case is None or case.likeness == decided.content["likeness"]),
        f"The group's decision in event {decided.number} covers code that was not shown.",
    )


def _check_grant(receipt: Receipt, events: Sequence[Event], approved: Event) -> None:
    granted, case = _granted(receipt, approved), _case(receipt, events, approved)
    is_exact = granted.data["for_session"] is None
    seals = case and sorted(case.seals(approved.content["salt"], is_exact=is_exact))
    require(
        approved.kind == "request.approved"
        and granted.data["request"] == approved.fields["request"]
        and _have_one_actor(granted, approved)
        and _is_for(receipt, granted, approved)
        and seals in (None, granted.data["seals"]),
        f"The standing approval in event {granted.number} covers more than was shown.",
    )


def _check_cover(receipt: Receipt, events: Sequence[Event], judged: Event) -> None:
    granted, data = _granted(receipt, judged), judged.data
    fault = f"Standing approval {data['standing']} does not cover event {judged.number}"
    last_use = max(each.number for each in (judged, *of_kind(events, "execution.started")))
    ends = _of_standing(receipt, "standing.ended", judged)
    require(
        granted.number < judged.number
        and judged.fields["at"] < granted.data["expires_at"]
        and all(last_use < each.number for each in ends),
        f"{fault}: it was not in force.",
    )
    require(_is_for(receipt, granted, judged), f"{fault}: it is for another agent or session.")
    require(
        (data["verdict"], data["revision"], data["approvals_needed"]) == ("review", 1, 1),
        f"{fault}: that was denied, was edited, or needed several people.",
    )
    if case := _case(receipt, events, judged):
        require(not case.binding.get("network"), f"{fault}: that grants network access.")
        require(not case.runs_unread_code, f"{fault}: that runs code which nobody read.")
        seals = case.seals(judged.content["salt"], is_exact=granted.data["for_session"] is None)
        require(seals <= set(granted.data["seals"]), f"{fault}: its reviewer was shown less.")


def _case(receipt: Receipt, events: Sequence[Event], event: Event) -> Case | None:
    """Of the revision that the event names. None if a part of it is erased or left out."""
    revision = event.data["revision"]
    version = of_kind(events, "request.submitted", "request.edited")[revision - 1]
    (judged,) = (e for e in of_kind(events, "request.judged") if e.data["revision"] == revision)
    (opened,) = of_kind(receipt.events, "session.opened")
    if "code" not in version.content or "findings" not in judged.content:
        return None
    return Case(
        version.content["code"],
        judged.content["findings"],
        judged.content["binding"],
        judged.data.get("kernel"),
        opened.data.get("work_dir"),
    )


def _is_for(receipt: Receipt, granted: Event, event: Event) -> bool:
    (opened,) = of_kind(receipt.events, "session.opened")
    return (
        granted.fields["actor"]["type"] == "user"
        and granted.data["token"] == opened.fields["actor"]["id"]
        and granted.data["for_session"] in (None, event.fields["session"])
    )


def _have_one_actor(first: Event, second: Event) -> bool:
    return bool(first.fields["actor"] == second.fields["actor"])


def _group(receipt: Receipt, decided: Event) -> Event:
    groups = of_kind(receipt.events, "group.decided")
    found = [each for each in groups if each.number == decided.data["group"]]
    require(found, f"The group.decided event that event {decided.number} relies on is missing.")
    return found[0]


def _granted(receipt: Receipt, event: Event) -> Event:
    found = _of_standing(receipt, "standing.granted", event)
    require(found, f"The standing.granted event that event {event.number} relies on is missing.")
    return found[0]


def _of_standing(receipt: Receipt, kind: str, event: Event) -> list[Event]:
    wanted = event.data["standing"]
    return [each for each in of_kind(receipt.events, kind) if each.data["standing"] == wanted]
