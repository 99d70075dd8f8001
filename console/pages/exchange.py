"""The questions and replies that led to a request, and the question that ended it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef

from approvals.models import Question, Request, Verdict

ROUNDS_IN_VIEW = 2


class _Sent(NamedTuple):
    id: UUID
    at: datetime
    went_to_review: bool


@dataclass(frozen=True)
class Round:
    question: Question
    # The first request since the question and, if no person saw that one, the first that one did.
    followers: list[UUID]


class Exchange:
    def __init__(self, request: Request) -> None:
        self._request = request

    @property
    def version(self) -> object:
        rounds = [(each.question.pk, each.question.replied_at) for each in self.rounds]
        return rounds, self.own and (self.own.followers, self.has_session_ended)

    @cached_property
    def rounds(self) -> list[Round]:
        """Oldest first. One that was erased is left out."""
        questions = Question.objects.filter(request__session_id=self._request.session_id)
        whole = questions.select_related("reviewer", "request").defer(
            "request__task", "request__explanation"
        )
        chain, rounds = {self._request.id}, []
        for question in whole.order_by("-asked_at"):
            followers = self._followers_of(question)
            if not chain.isdisjoint([question.request_id, *followers]):
                chain.add(question.request_id)
                rounds.append(Round(question, followers))
        return [each for each in reversed(rounds) if each.question.text]

    @property
    def folded(self) -> list[Round]:
        return self.rounds[:-ROUNDS_IN_VIEW]

    @property
    def in_view(self) -> list[Round]:
        return self.rounds[-ROUNDS_IN_VIEW:]

    @property
    def own(self) -> Round | None:
        return next((r for r in self.rounds if r.question.request_id == self._request.id), None)

    @property
    def has_session_ended(self) -> bool:
        return self._request.session.ended_at is not None

    @property
    def shows_the_explanation(self) -> bool:
        """The request's own words are often a reply, and need not be on its page twice."""
        return any(each.question.reply == self._request.explanation for each in self.in_view)

    def _followers_of(self, question: Question) -> list[UUID]:
        later = [each for each in self._sent if each.at > question.asked_at]
        reviewed = [each for each in later if each.went_to_review]
        return list(dict.fromkeys(each.id for each in later[:1] + reviewed[:1]))

    @cached_property
    def _sent(self) -> list[_Sent]:
        reviews = Verdict.objects.filter(
            revision__request=OuterRef("pk"), answer="review", standing=None
        )
        requests = Request.objects.filter(session_id=self._request.session_id)
        rows = requests.order_by("submitted_at").values_list("id", "submitted_at", Exists(reviews))
        return [_Sent(*row) for row in rows]
