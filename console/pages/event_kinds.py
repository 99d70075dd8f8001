"""The kinds of event, grouped and named for someone who has not read the format."""

from console.pages.story import KINDS

# By what comes before the dot. Whatever is not listed is about people and access.
_TOPICS = {
    "Sessions and requests": ("session", "request"),
    "Runs and checks": ("execution", "rehearsal", "spot_check"),
    "People and access": (),
    "Rules": ("policy", "profile", "saved_reason", "destination"),
    "Downloads and exports": ("file", "receipt", "record"),
    "Retention, keys and backups": ("retention", "hold", "content", "key", "backup"),
}
_NAMES = {
    "request.judged": "Request judged by the policy",
    "request.closed": "Request ended without a run",
    "execution.queued": "Run queued",
    "execution.started": "Run started",
    "execution.stop_requested": "Run asked to stop",
    "execution.ended": "Run ended",
    "user.sign_in_failed": "Sign-in failed",
    "profile.self_tested": "Profile self-tested",
    "hold.placed": "Legal hold placed",
    "hold.lifted": "Legal hold lifted",
    "key.adopted": "Signing key adopted",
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
    return [kind for kind in KINDS if _topic(kind) == topic]


def _topic(kind: str) -> str:
    noun = kind.partition(".")[0]
    return next((topic for topic, nouns in _TOPICS.items() if noun in nouns), "People and access")


def _name(kind: str) -> str:
    return _NAMES.get(kind, kind.replace(".", " ").replace("_", " ").capitalize())


def _slug(topic: str) -> str:
    return topic.split()[0].rstrip(",").lower()
