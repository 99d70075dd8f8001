"""The auditor's questions as forms. The page, the API and the command all ask through them."""

import json
from collections.abc import Sequence
from typing import Any

from django import forms
from django.db.models import QuerySet

from approvals.errors import Invalid
from approvals.models import Event, EventKind, Team, Token, User
from approvals.search.documents import searchable
from approvals.search.events import EventSearch
from approvals.search.lookup import BY_POLICY, FINDINGS, OUTCOMES, Search, pattern_of
from approvals.search.query import Field
from approvals.text import fold_name, head_and_tail
from console.pages.periods import ANY, Period
from console.templatetags.mayrun import category_label

TEXT_LENGTH = 1024
CHOICES_LENGTH = 300
# Such a filter would match everything.
INVISIBLE = "That name has only invisible characters."
# By what comes before the dot. Whatever is not listed is about people and access.
_TOPICS = {
    "Sessions and requests": ("session", "request", "group", "standing"),
    "Runs and checks": ("execution", "result", "answer", "rehearsal", "spot_check"),
    "People and access": (),
    "Rules": ("policy", "profile", "dataset", "saved_reason", "destination"),
    "Downloads and exports": ("file", "receipt", "pack", "record", "values"),
    "Retention, keys and backups": ("retention", "hold", "content", "key", "backup", "tallied"),
}
_NAMES: dict[str, str] = {
    EventKind.REQUEST_JUDGED: "Request judged by the policy",
    EventKind.REQUEST_CLOSED: "Request ended without a run",
    EventKind.REQUEST_ASKED: "Question asked",
    EventKind.REQUEST_REPLIED: "Question replied to",
    EventKind.REQUEST_COMMENTED: "Comment left",
    EventKind.STANDING_GRANTED: "Standing approval given",
    EventKind.STANDING_ENDED: "Standing approval ended",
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


def _kind_choices() -> list[tuple[str, list[tuple[str, str]]]]:
    """A group for each topic: all of it, then each kind."""
    return [
        (topic, [(_slug(topic), f"All {topic.lower()}"), *((k, _name(k)) for k in _kinds(topic))])
        for topic in _TOPICS
    ]


def _kinds_meant_by(choice: str) -> list[str]:
    topic = next((topic for topic in _TOPICS if _slug(topic) == choice), None)
    return _kinds(topic) if topic else [choice] * bool(choice)


def _kinds(topic: str) -> list[str]:
    return [kind for kind in sorted(EventKind.values) if _topic(kind) == topic]


def _topic(kind: str) -> str:
    noun = "tallied" if kind == EventKind.TEAM_TALLIED else kind.partition(".")[0]
    return next((topic for topic, nouns in _TOPICS.items() if noun in nouns), "People and access")


def _name(kind: str) -> str:
    return _NAMES.get(kind, kind.replace(".", " ").replace("_", " ").capitalize())


def _slug(topic: str) -> str:
    return topic.split()[0].rstrip(",").lower()


def _text(label: str, **attrs: str) -> forms.CharField:
    widget = forms.TextInput(attrs=attrs)
    return forms.CharField(label=label, required=False, max_length=TEXT_LENGTH, widget=widget)


class EventFilters(Period):
    kind = forms.ChoiceField(
        label="What happened", required=False, choices=[("", "Anything"), *_kind_choices()]
    )

    field_order = ["kind"]

    def search(self) -> EventSearch:
        return EventSearch(**self._asked(), kinds=_kinds_meant_by(self.cleaned_data["kind"]))


class RequestFilters(Period):
    q = _text(
        "Search",
        type="search",
        placeholder='Words, a "phrase", a name, file:sales*.csv, OR, NOT',
        **{"data-key": "/"},
    )
    file = _text("File", placeholder="Name, pattern or hash")
    opened = forms.BooleanField(label="Only runs that opened it", required=False)
    session = _text("Session", placeholder="Title or id")
    agent = forms.ChoiceField(label="Agent", required=False)
    reviewer = forms.ChoiceField(label="Reviewer", required=False)
    outcome = forms.ChoiceField(label="Outcome", required=False, choices=[ANY, *OUTCOMES.items()])
    finding = forms.ChoiceField(
        label="Finding",
        required=False,
        choices=[
            ANY,
            *((each, category_label(each)) for each in FINDINGS),
        ],
    )

    field_order = ["q", "file", "opened", "session"]

    def __init__(self, query: Any, teams: Sequence[Team]) -> None:
        super().__init__(query, teams)
        agents = Token.objects.filter(team__in=teams, role=Token.Role.AGENT)
        self._offer("agent", _names(agents))
        self._owners = User.objects.filter(tokens__in=agents)
        # Everyone who was ever given a role, so that those who have left are listed too.
        joined = Event.objects.filter(
            team_id__in=[team.id for team in teams], kind=EventKind.USER_ROLE_SET
        )
        bodies = joined.order_by().values_list("body", flat=True)
        reviewers = User.objects.filter(
            id__in={json.loads(bytes(body))["data"]["user"] for body in bodies}
        )
        self._offer("reviewer", [(BY_POLICY, "The policy"), *_names(reviewers)])

    def clean_q(self) -> str:
        try:
            typed = Search(team_ids=(), text=self.cleaned_data["q"])
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None
        for each in typed.terms:
            if isinstance(each, Field) and each.name in ("agent", "reviewer", "owner"):
                self._ensure_known(each)
        return str(self.cleaned_data["q"])

    def clean_session(self) -> str:
        title: str = self.cleaned_data["session"]
        if title and not searchable(title).strip():
            raise forms.ValidationError(INVISIBLE)
        return title

    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        asked = Search(team_ids=(), text=self.cleaned_data["q"], file=self.cleaned_data["file"])
        files = list(filter(None, map(pattern_of, asked.terms)))
        if any(not each.text for each in files):
            self.add_error("file", INVISIBLE)
        elif self.cleaned_data["opened"] and not files:
            self.add_error("file", "Name the file that the runs must have opened.")

    def search(self) -> Search:
        period, asked = self._asked(), self.cleaned_data
        plain = ("file", "opened", "session", "agent", "reviewer", "outcome", "finding")
        return Search(**period, text=asked["q"], **{name: asked[name] for name in plain})

    def _ensure_known(self, asked: Field) -> None:
        """A misspelt name would find nothing, or under NOT everything."""
        field = self.fields.get(asked.name)
        choices: Any = (
            field.choices if isinstance(field, forms.ChoiceField) else _names(self._owners)
        )
        names = [name for name, _ in choices if name]
        if fold_name(asked.value) not in names:
            listed = head_and_tail(", ".join(names), CHOICES_LENGTH, " … ") or "none"
            raise forms.ValidationError(
                f"There is no {asked.name} named {asked.value}. Choose from: {listed}. "
                "To find it as text, put it all in double quotes."
            )


def _names(rows: QuerySet[Token] | QuerySet[User]) -> list[tuple[str, str]]:
    return [(name, name) for name in sorted(set(rows.values_list("name", flat=True)))]
