"""The search index. It is derived from the other rows, and follows their commit."""

import uuid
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
    session_id = models.UUIDField()
    # The number of the event that first judged it. Until then it has no files.
    turn = models.IntegerField(null=True)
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
    # What a search cannot see of it, and so must own up to.
    is_erased = models.BooleanField(default=False)
    is_output_cut = models.BooleanField(default=False)
    may_have_opened_more = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["session_id", "turn"], name="turns_of_a_session"),
            *(
                models.Index(fields=["submitted_at"], condition=models.Q((flag, True)), name=name)
                for name, flag in (
                    ("erased_entries", "is_erased"),
                    ("cut_entries", "is_output_cut"),
                    ("unsure_entries", "may_have_opened_more"),
                )
            ),
        ]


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
    digests = models.TextField()
    query = Query(db_column="approvals_searchtext")

    class Meta:
        managed = False


# Passages and each table of files have a trigram index. On SQLite triggers keep it, and they go
# with the table. So a migration that alters one must make its triggers again.
class SearchPassage(models.Model):
    """A part of a text that is too long for one short write. Its start is in SearchText."""

    # Erased text waits under this number, which no entry has, to be deleted a little at a time.
    ERASED = 0

    entry_number = models.IntegerField(db_index=True)
    # The column of SearchText that it continues.
    place = models.TextField()
    start = models.IntegerField()
    text = models.TextField()


class IndexedFile(models.Model):
    # Masked, folded, and between a slash and a tab, so that `a.csv` can be told from `data.csv`.
    name = models.TextField()
    # After a tab, so that its start can be asked for.
    sha256 = models.TextField()
    # The masked path, if folding changed it. A column with a default would cost the triggers.
    path = models.TextField(null=True)  # noqa: DJ001

    class Meta:
        abstract = True

    @property
    def shown(self) -> str:
        return self.path or self.name[1:-1]


class SearchFile(IndexedFile):
    """One content at one path, for as long as a session's requests had it, turn after turn."""

    session_id = models.UUIDField()
    # Of the real path and the content, since two paths can be masked alike.
    key = models.BigIntegerField()
    # The first turn that had it, and the first that no longer did.
    since = models.IntegerField(db_index=True)
    until = models.IntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["session_id", "key"], name="files_of_a_session"),
            models.Index(
                fields=["until"], condition=models.Q(until__isnull=False), name="files_gone"
            ),
        ]

    def is_there_at(self, turn: int) -> bool:
        return self.since <= turn and (self.until is None or turn < self.until)


class SearchOpenedFile(IndexedFile):
    """A file that a request's run opened."""

    entry_number = models.IntegerField(db_index=True)


class SearchDatasetFile(IndexedFile):
    """A file of a dataset. It is here once, however many requests could read it."""

    listing = models.UUIDField(db_index=True)


class SearchPin(models.Model):
    """A dataset that a request could read."""

    entry_number = models.IntegerField(db_index=True)
    # Stands for the dataset's name, its version, and what the request's policy masks.
    listing = models.UUIDField(db_index=True)
    version = models.CharField(max_length=64, db_index=True)


class SearchProgress(models.Model):
    """Its one row holds the number of the last event that the index reflects."""

    indexed = models.PositiveBigIntegerField(default=0)
    # What masked its text. An index that another scan made is built again.
    scanner = models.CharField(max_length=64, default=scanner_version)
    # New at each write of the index, so that a process can tell when another has come between.
    stamp = models.UUIDField(default=uuid.uuid4)

    @classmethod
    def last_event(cls) -> int:
        current = cls.objects.filter(scanner=scanner_version())
        return current.values_list("indexed", flat=True).first() or 0
