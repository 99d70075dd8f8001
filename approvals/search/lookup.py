"""Turns what an auditor asks into a query of the index."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property, reduce
from uuid import UUID

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet

from approvals.errors import Conflict, Invalid
from approvals.file_api.operations import FILE_OPERATION
from approvals.models import HeldResult, Request, SearchEntry, SearchProgress, Session, Status
from approvals.models.answers import TAGS
from approvals.models.status import WITHHELD
from approvals.policy.findings import Category
from approvals.policy.results import Concern
from approvals.search import hints, parts
from approvals.search.documents import columns_for, searchable
from approvals.search.matches import Matches
from approvals.search.parts import Condition, Having, Holding, Rows
from approvals.search.query import Field, Group, Node, Query, Term, Text
from approvals.search.text_index import Wanted
from approvals.text import fold_name, storable
from mayrun_verify.file_names import FilePattern

BY_POLICY = "(policy)"
PAST_THE_END = 2**62
FINDINGS = tuple(dict.fromkeys(map(str, (*Category, *Concern, *TAGS))))
OUTCOMES = {
    **{"ran": "Ran, however it ended", "succeeded": "Succeeded", "failed": "Failed"},
    **{status.value: str(status.label) for status in Status if status is not Status.FINISHED},
    "released": "Released",
}
_ENDED = (
    *("succeeded", "failed"),
    *(Status.TIMED_OUT, Status.OUT_OF_MEMORY, Status.STOPPED, Status.UNKNOWN),
)
RAN = (*_ENDED, *WITHHELD)
_UNREVIEWED = ("allow", "deny")
# Those that are both a prefix in the box and a field of their own.
_FIELDS = ("file", "session", "agent", "reviewer", "outcome", "finding")
_CHOICES = {"outcome": OUTCOMES, "finding": dict.fromkeys(FINDINGS, "")}


@dataclass(frozen=True, kw_only=True)
class Search:
    """It raises Invalid if `text` cannot be read."""

    team_ids: Sequence[int]
    text: str = ""
    file: str = ""
    session: str = ""
    since: datetime | None = None
    until: datetime | None = None
    agent: str = ""
    reviewer: str = ""
    outcome: str = ""
    finding: str = ""
    # Only runs that opened the files that are asked for.
    opened: bool = False

    def __post_init__(self) -> None:
        """A box that holds only what the other fields can is the same search as those."""
        typed = Query(self.text)
        asked = [_spelled(each) for each in typed.terms if isinstance(each, Field)]
        moved = {"file" if each.name == "opened" else each.name: each.value for each in asked}
        if (
            len(moved) == len(typed.terms) == len(typed.conditions)
            and not typed.notes
            and all(name in _FIELDS and not getattr(self, name) for name in moved)
        ):
            opened = self.opened or any(each.name == "opened" for each in asked)
            for name, value in {**moved, "text": "", "opened": opened}.items():
                object.__setattr__(self, name, value)

    @cached_property
    def query(self) -> Query:
        return Query(self.text)

    @property
    def filters(self) -> list[str]:
        return [each.name for each in fields(self)[1:] if getattr(self, each.name)]

    @property
    def terms(self) -> list[Term]:
        """All that it asks, in the box or in a field."""
        return [*self.query.terms, *self._fields]

    @property
    def sought(self) -> list[Term]:
        """Less what a match must lack."""
        return [*self.query.sought, *self._fields]

    @property
    def hints(self) -> list[str]:
        """Sentences on how the search was read, and on what it could not look in."""
        return self.hints_if(is_empty=bool(self.text) and not self.total(at_most=1))

    def hints_if(self, *, is_empty: bool) -> list[str]:
        """For a caller that knows already whether anything matches."""
        asked = [*self.query.conditions, *self._fields]
        lasting = [q for each in asked if (q := _by_facet(each)) and not _is_erasable(each)]
        found = [
            *self.query.notes,
            *hints.about_words(self.terms),
            *hints.about_masking([self.text, self.file, self.session], self.terms, self.team_ids),
            *hints.about_gaps(self.terms, self.entries().filter(*lasting)),
            *hints.about_files(self.terms, self.entries().filter(*lasting)),
        ]
        unsure = self.entries().filter(*lasting, may_have_opened_more=True)
        for each in self.sought:
            if self._asks_who_opened(each) and (pattern := pattern_of(each)) and unsure.exists():
                reached = Matches(unsure, conditions=[Having(Rows.matching(pattern))])
                found += hints.about_opening(pattern, reached.count(hints.COUNTED + 1))
        if is_empty and any(isinstance(each, Text) for each in self.sought):
            found.append(hints.NOT_SEARCHED)
        return list(dict.fromkeys(found))

    def entries(self) -> QuerySet[SearchEntry]:
        """All those of its teams and its period."""
        return SearchEntry.objects.filter(team_id__in=self.team_ids, **self._period)

    def newest(self, count: int, before: int | None = None) -> list[SearchEntry]:
        return self._matches(before or PAST_THE_END).newest(count)

    def total(self, at_most: int | None = None) -> int:
        """With `at_most` it stops there, which is much quicker if most requests match."""
        return self._matches(PAST_THE_END).count(at_most)

    def batches(self) -> Iterator[list[UUID]]:
        """Every request that matches, oldest first."""
        indexed = SearchProgress.last_event()
        yield from self._matches(PAST_THE_END).batches()
        if SearchProgress.last_event() < indexed:
            raise Conflict(
                "The search index was rebuilt meanwhile, so some are missing. Try again."
            )

    def having(self, term: Term) -> Having | None:
        """The files that a term names, if it names any."""
        if (pattern := pattern_of(term)) is None:
            return None
        return Having(Rows.matching(pattern), opened=self._asks_who_opened(term))

    @property
    def _fields(self) -> list[Field]:
        return [Field(name, value) for name in _FIELDS if (value := getattr(self, name))]

    def _asks_who_opened(self, term: Term) -> bool:
        return self.opened or (isinstance(term, Field) and term.name == "opened")

    @property
    def _period(self) -> dict[str, datetime]:
        limits = {"submitted_at__gte": self.since, "submitted_at__lte": self.until}
        return {name: limit for name, limit in limits.items() if limit}

    def _matches(self, before: int) -> Matches:
        entries, words, conditions = self.entries(), [], []
        for each in (*self.query.conditions, *self._fields):
            if facet := _by_facet(each) or self._by_id(each):
                entries = entries.filter(facet)
            elif not isinstance(each, Group) and not pattern_of(each):
                words.append(wanted_by(each))
            else:
                conditions.append(self._condition(each))
        own, spread = parts.split(words)
        matches = Matches(entries, own, [*conditions, *spread], before=before)
        if not self._period:
            return matches
        span = SearchEntry.objects.filter(**self._period).aggregate(
            first=Min("number", default=1), last=Max("number", default=0)
        )
        return replace(matches, after=span["first"] - 1, before=min(before, span["last"] + 1))

    def _condition(self, node: Node) -> Condition:
        if facet := _by_facet(node) or self._by_id(node):
            return lambda _: facet
        if isinstance(node, Group):
            members = [self._condition(each) for each in node.members]
            if node.operator == "NOT":
                return lambda among: ~members[0](among)
            join = operator.or_ if node.operator == "OR" else operator.and_
            return lambda among: reduce(join, (each(among) for each in members))
        having = self.having(node)
        if having and isinstance(node, Field):
            return having
        holding = Holding(wanted_by(node))
        return (lambda among: holding(among) | having(among)) if having else holding

    def _by_id(self, node: Node) -> Q | None:
        """Any other id, such as a customer's, is text to look for."""
        if not isinstance(node, Text) or not (found := _as_id(node.text)):
            return None
        named = SearchEntry.objects.filter(Q(request_id=found) | Q(session_id=found))
        numbers = list(named.filter(team_id__in=self.team_ids).values_list("number", flat=True))
        return Q(number__in=numbers) if numbers else None


def pattern_of(term: Term) -> FilePattern | None:
    if isinstance(term, Text):
        return FilePattern(term.text) if term.is_glob else None
    return FilePattern(storable(term.value)) if term.name in ("file", "opened") else None


def wanted_by(term: Term) -> Wanted:
    """For a word, a phrase, or a session's title."""
    if isinstance(term, Field):
        title = searchable(term.value)
        return [title[1:-1] if len(title) > 2 and title[0] == title[-1] == '"' else title], [
            "title"
        ]
    digits = term.wanted.lower().removeprefix("sha256:")
    text = digits if "sha256" in columns_for(digits) else term.wanted
    return [text], columns_for(text)


def _spelled(field: Field) -> Field:
    """With its value as the index has it. An outcome may be given as pages show it."""
    if field.name in ("agent", "reviewer", "owner"):
        return Field(field.name, fold_name(field.value))
    if not (choices := _CHOICES.get(field.name)):
        return field
    for key, label in choices.items():
        if _as_words(field.value) in (_as_words(key), _as_words(label)):
            return Field(field.name, key)
    raise Invalid(
        f"{field.value} is no {field.name}. Choose from: {', '.join(choices)}. "
        "To find it as text, put it all in double quotes."
    )


def _as_words(text: str) -> str:
    return text.lower().replace("_", " ").replace("-", " ")


def _is_erasable(node: Node) -> bool:
    return isinstance(node, Field) and node.name == "finding"


def _by_facet(node: Node) -> Q | None:
    """The condition, if an entry's own row can tell."""
    if not isinstance(node, Field):
        return None
    match _spelled(node):
        case Field("agent", name):
            return Q(agent=name)
        case Field("owner", name):
            return Q(session_id__in=Session.objects.filter(token__owner__name=name).values("id"))
        case Field("reviewer", name) if name == BY_POLICY:
            # A file operation's entry does not have the policy's answer.
            own = Request.objects.filter(id=OuterRef("request"), verdict__answer__in=_UNREVIEWED)
            is_decided = Q(verdict__in=_UNREVIEWED) | Q(Q(verdict=FILE_OPERATION), Exists(own))
            return Q(is_decided, reviewers="")
        case Field("reviewer", name):
            return Q(reviewers__contains=f" {name} ")
        case Field("outcome", "released"):
            # A released result takes the status of its run's ending.
            return Q(outcome__in=_ENDED, request__in=HeldResult.objects.values("request"))
        case Field("outcome", outcome):
            return Q(outcome__in=RAN if outcome == "ran" else [outcome])
        case Field("finding", finding):
            return Q(findings__contains=f" {finding} ")
        case Field("session", text) if found := _as_id(text):
            return Q(session_id=found)
    return None


def _as_id(text: str) -> UUID | None:
    try:
        return UUID(text) if text.count("-") == 4 else None
    except ValueError:
        return None
