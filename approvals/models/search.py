"""The search index. It is derived from the other rows, and follows their commit."""

from typing import Any

from django.db import models

from approvals.models.requests import Request
from approvals.policy.sensitive.masking import scanner_version


class SearchEntry(models.Model):
    """All that filters ask about a request, in one narrow row that is quick to scan."""

    # The number of the event that submitted it.
    number = models.IntegerField(primary_key=True)
    request = models.OneToOneField(Request, models.PROTECT, related_name="search_entry")
    team_id = models.BigIntegerField()
    session_id = models.UUIDField(db_index=True)
    submitted_at = models.DateTimeField(db_index=True)
    agent = models.TextField()
    outcome = models.TextField()
    verdict = models.TextField()
    # Each name has a space on both sides.
    reviewers = models.TextField()
    findings = models.TextField()
    lines = models.PositiveIntegerField()
    # Seconds from being put up for review to the last reviewer's decision.
    waited = models.FloatField(null=True)


class Query(models.TextField):  # type: ignore[type-arg]
    """The hidden column of an FTS5 table, through which it is searched."""


@Query.register_lookup
class Match(models.Lookup):  # type: ignore[type-arg]
    lookup_name = "match"

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        column, _ = self.process_lhs(compiler, connection)
        return f"{column} MATCH %s", [self.rhs]


class SearchText(models.Model):
    """A table with a trigram index, so that any part of a word can be found: FTS5 or pg_trgm."""

    entry = models.OneToOneField(
        SearchEntry, models.DO_NOTHING, primary_key=True, db_column="rowid", related_name="text"
    )
    # The row id again. Django would turn an order by the key into one by the other table's.
    position = models.IntegerField(db_column="oid")
    title = models.TextField()
    code = models.TextField()
    output = models.TextField()
    reasons = models.TextField()
    context = models.TextField()
    files = models.TextField()
    digests = models.TextField()
    query = Query(db_column="approvals_searchtext")

    class Meta:
        managed = False


class SearchProgress(models.Model):
    """Its one row holds the number of the last event that the index reflects."""

    indexed = models.PositiveBigIntegerField(default=0)
    # What masked its text. An index that another scan made is built again.
    scanner = models.CharField(max_length=64, default=scanner_version)

    @classmethod
    def last_event(cls) -> int:
        current = cls.objects.filter(scanner=scanner_version())
        return current.values_list("indexed", flat=True).first() or 0
