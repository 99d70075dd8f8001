"""The kinds of event, grouped and named for someone who has not read the format."""

from approvals.models import EventKind

# By what comes before the dot. Whatever is not listed is about people and access.
_TOPICS = {
    "Sessions and requests": ("session", "request"),
    "Runs and checks": ("execution", "rehearsal", "spot_check"),
    "People and access": (),
    "Rules": ("policy", "profile", "saved_reason", "destination"),
    "Downloads and exports": ("file", "receipt", "record"),
    "Retention, keys and backups": ("retention", "hold", "content", "key", "backup"),
}
_NAMES: dict[str, str] = {
    EventKind.REQUEST_JUDGED: "Request judged by the policy",
    EventKind.REQUEST_CLOSED: "Request ended without a run",
    EventKind.EXECUTION_QUEUED: "Run queued",
    EventKind.EXECUTION_STARTED: "Run started",
    EventKind.EXECUTION_STOP_REQUESTED: "Run asked to stop",
    EventKind.EXECUTION_ENDED: "Run ended",
    EventKind.USER_SIGN_IN_FAILED: "Sign-in failed",
    EventKind.PROFILE_SELF_TESTED: "Profile self-tested",
    EventKind.HOLD_PLACED: "Legal hold placed",
    EventKind.HOLD_LIFTED: "Legal hold lifted",
    EventKind.KEY_ADOPTED: "Signing key adopted",
}


def choices() -> list[tuple[str, list[tuple[str, str]]]]:
    """A group for each topic: all of it, then each kind."""
    return [
        (topic, [(_slug(topic), f"All {topic.lower()}"), *((k, _name(k)) for k in _kinds(topic))])
        for topic in _TOPICS
    ]


def meant_by(choice: str) -> list[str]:
    topic = next((topic for topic in _TOPICS if _slug(topic) == choice), None)
    return _kinds(topic) if topic else [choice] * bool(choice)


def _kinds(topic: str) -> list[str]:
    return [kind for kind in sorted(EventKind.values) if _topic(kind) == topic]


def _topic(kind: str) -> str:
    noun = kind.partition(".")[0]
    return next((topic for topic, nouns in _TOPICS.items() if noun in nouns), "People and access")


def _name(kind: str) -> str:
    return _NAMES.get(kind, kind.replace(".", " ").replace("_", " ").capitalize())


def _slug(topic: str) -> str:
    return topic.split()[0].rstrip(",").lower()
