from approvals.models import Request
from approvals.prepared import Prepared, a_text, a_uuid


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
