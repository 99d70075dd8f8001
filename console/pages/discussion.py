"""What a request's page shows of its reviewers: who is there, whom it is for, what they said."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from approvals.models import Request, Status, User
from approvals.queries import routes
from approvals.queries.assignees import HandOver, hand_overs
from approvals.queries.masks import Mask


@dataclass(frozen=True)
class ShownComment:
    author: str
    # Whom it hands the request to, if anyone.
    colleague: str | None
    at: datetime
    text: str


@dataclass(frozen=True)
class ShownRoute:
    route: routes.Route
    able: list[str]
    approvers: list[str]


class Discussion:
    def __init__(self, request: Request, user: User, mask: Mask) -> None:
        self._request, self._user, self._mask = request, user, mask

    @property
    def viewers_version(self) -> object:
        groups = self.awaited_groups, self.empty_groups
        return self.viewers, self.hand_over, groups, self.comment_count

    @property
    def version(self) -> object:
        return self.form_version, self.comments_version

    @cached_property
    def routing_version(self) -> object:
        return [(each.route.group, each.able, each.approvers) for each in self.groups]

    @property
    def form_version(self) -> str:
        """A colleague's comment leaves the form alone."""
        state = self.draft, self.may_comment, self.colleagues, self.routing_version
        return hashlib.sha256(repr(state).encode()).hexdigest()[:12]

    @property
    def comments_version(self) -> str:
        return str(self.comment_count)

    @property
    def draft(self) -> str:
        """The browser keeps typed text under this name, so the box empties once that is stored."""
        return f"{self._request.id}-comment-{self._authors.count(self._user.id)}"

    @cached_property
    def viewers(self) -> list[str]:
        others = self._request.viewers.exclude(user=self._user)
        return sorted(set(others.values_list("user__name", flat=True)))

    @property
    def comment_count(self) -> int:
        return 0 if self._is_erased else len(self._authors)

    @cached_property
    def hand_over(self) -> HandOver | None:
        if not (self._authors and self._request.needs_a_person):
            return None
        return hand_overs([self._request.id]).get(self._request.id)

    @property
    def is_mine(self) -> bool:
        return self.hand_over is not None and self.hand_over.to == self._user.name

    @property
    def awaited_groups(self) -> list[str]:
        return [each.group for each in self._routing.open_routes]

    @property
    def empty_groups(self) -> list[str]:
        return [each.group for each in self._routing.unmet if not each.able]

    @property
    def groups(self) -> list[ShownRoute]:
        return [
            ShownRoute(each, sorted(each.able), sorted(each.able & self._routing.approvers))
            for each in self._routing.routes
        ]

    @property
    def may_comment(self) -> bool:
        return self._user.id in self._reviewers and not self._is_erased

    @cached_property
    def colleagues(self) -> list[tuple[str, list[str]]]:
        """Those who can be handed it, each with their groups among its routes. Members first."""
        if not self._request.needs_a_person:
            return []
        listed = [
            (name, [each.group for each in self._routing.routes if name in each.able])
            for user_id, name in self._reviewers.items()
            if user_id != self._user.id
        ]
        return sorted(listed, key=lambda each: (not each[1], each[0]))

    @cached_property
    def comments(self) -> list[ShownComment]:
        """The newest first, next to the box."""
        if not self.comment_count:
            return []
        rows = self._request.comments.values_list("author__name", "colleague__name", "at", "text")
        return [ShownComment(*row[:3], self._mask.words(row[3])) for row in rows.reverse()]

    @cached_property
    def _authors(self) -> list[int]:
        return list(self._request.comments.values_list("author_id", flat=True))

    @cached_property
    def _reviewers(self) -> dict[int, str]:
        return routes.reviewers_of([self._request.team_id])[self._request.team_id]

    @cached_property
    def _routing(self) -> routes.Routing:
        request = self._request
        if request.status == Status.PENDING and request.verdict:
            return routes.of_code(request, request.verdict)
        is_held = request.status == Status.AWAITING_RELEASE
        return routes.of_result(request) if is_held else routes.Routing()

    @property
    def _is_erased(self) -> bool:
        return hasattr(self._request, "erasure")
