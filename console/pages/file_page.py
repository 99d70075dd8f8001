"""A file's page: who read it, what was made from it, and what of that reached a model."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.http import urlencode
from django.views.decorators.http import require_safe

from approvals.db.bulk import one_moment
from approvals.errors import Invalid, TooLarge
from approvals.models import Team, User
from approvals.search.lineage.report import Lineage
from approvals.search.lookup import Search
from console.pages.audit import audit_page, audited_teams, index_backlog
from console.pages.audit_filters import INVISIBLE, TEXT_LENGTH
from console.pages.file_view import FileView
from console.pages.frame import page
from console.pages.periods import Period
from mayrun_verify.file_names import FilePattern


class FileFilters(Period):
    name = forms.CharField(
        label="File",
        required=False,
        max_length=TEXT_LENGTH,
        widget=forms.TextInput(attrs={"placeholder": "Name or hash", "data-key": "/"}),
    )

    field_order = ["name"]

    def __init__(self, query: Any, teams: Sequence[Team]) -> None:
        asked = dict(query.items())
        # An address may give a hash by itself. The page has one field for both.
        self._sha256 = asked.pop("sha256", "").strip()
        self._has_both = bool(self._sha256 and asked.get("name"))
        if self._sha256 and not self._has_both:
            asked["name"] = f"sha256:{self._sha256}"
        super().__init__(asked, teams)

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self._has_both:
            raise forms.ValidationError("This address has a name and a hash. Give only one.")
        if name.lower().startswith("sha256:") and not FilePattern(name).digits:
            raise forms.ValidationError("Give 12 to 64 hex digits of the file's SHA-256.")
        if name and not FilePattern(name).text:
            raise forms.ValidationError(INVISIBLE)
        return name

    def search(self) -> Search:
        return Search(**self._asked(), file=self.cleaned_data["name"])


@require_safe
@page
def file_page(http: HttpRequest, user: User) -> HttpResponse:
    teams = audited_teams(user)
    filters = FileFilters(http.GET, teams)
    context = {"form": filters, "shows_team": len(teams) > 1, "backlog": index_backlog()}
    # The template reads rows too.
    with one_moment():
        if filters.is_valid() and (name := filters.cleaned_data["name"]):
            period = filters.query("name")
            context["teams"] = [team.name for team in teams if team.id in filters.team_ids]
            context["period_query"] = period
            context["pack_query"] = "&".join(filter(None, [urlencode({"file": name}), period]))
            try:
                context["view"] = FileView(Lineage(filters.search()), http.GET.get("page"))
            except (Invalid, TooLarge) as error:
                filters.add_error("name", str(error))
        return audit_page(http, "file", context)
