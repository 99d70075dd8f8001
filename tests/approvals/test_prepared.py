import pytest
from django.db.models import F

from approvals.db.prepared import Prepared, PreparedForIds, a_text, a_uuid
from approvals.models import Request


def test_each_call_reads_afresh_with_its_own_arguments(cast, django_assert_num_queries):
    query = Prepared(
        lambda: Request.objects.filter(session_id=a_uuid(1), status=a_text(0)).select_related(
            "team"
        )
    )
    other = cast.open_session()
    first, second = cast.submit(), cast.submit(session=other)

    assert query.all("pending", cast.session.id) == [first]
    with django_assert_num_queries(1):
        assert query.first("pending", other.id).team.name == "default"
    assert query.all("pending' OR ''='", other.id) == []
    cast.finish(second)
    assert query.first("pending", other.id) is None


@pytest.mark.parametrize(
    "shape",
    [
        lambda rows: rows.values_list("id", flat=True),
        lambda rows: rows.annotate(by=F("team__name")).values_list("deadline", "by", "id"),
    ],
)
def test_values_are_those_that_django_gives(cast, shape):
    cast.submit()

    found = Prepared(lambda: shape(Request.objects.all())).all()

    assert found == list(shape(Request.objects.all())) != []


def test_a_list_of_any_length_finds_each_row_once(cast):
    query = PreparedForIds(
        lambda ids: Request.objects.filter(id__in=ids, status=a_text()).order_by("submitted_at")
    )
    requests = [cast.submit(session=cast.open_session()) for _ in range(5)]

    for length in range(6):
        wanted = requests[:length]
        assert query.all({each.id for each in wanted}, "pending") == wanted
        assert query.all({each.id for each in wanted}, "held") == []


@pytest.mark.parametrize(
    "shape",
    [
        lambda rows: rows.values(),
        lambda rows: rows.values("id"),
        lambda rows: rows.values_list("id", named=True),
        lambda rows: rows.prefetch_related("decisions"),
        lambda rows: rows.extra(select={"one": "1"}),
    ],
)
def test_a_queryset_that_would_be_misread_is_refused(db, shape):
    with pytest.raises(TypeError, match="cannot be prepared"):
        Prepared(lambda: shape(Request.objects.all())).all()


def fields_of(row):
    own = {name: value for name, value in vars(row).items() if name != "_state"}
    related = {name: each and fields_of(each) for name, each in row._state.fields_cache.items()}
    return own, related, row._state.db, row._state.adding


def test_django_still_builds_rows_as_prepared_py_supposes(cast):
    """If this fails after an upgrade, compare approvals/db/prepared.py with `ModelIterable`."""
    cast.finished()
    cast.submit()
    cast.submit()
    rows = Request.objects.select_related("session__token", "verdict__policy")
    rows = rows.annotate(by=F("team__name")).defer("task").order_by("submitted_at")

    def without_ways_back(request):
        if request.verdict:
            request.verdict._state.fields_cache.pop("+", None)
        return fields_of(request)

    assert len(rows) == 3
    assert [*map(without_ways_back, Prepared(rows.all).all())] == [*map(without_ways_back, rows)]
