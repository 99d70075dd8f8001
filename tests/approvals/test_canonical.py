import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st

from approvals.models import Status
from approvals.policy.findings import Harm
from mayrun_verify import canonical

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(1 - 2**53, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("aB1\n\uffff😀"), inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(VALUES)
@example("".join(map(chr, [*range(0x100), 0x2028, 0xFFFF, 0x10FFFF])))
@example({"\uffff": 1, "😀": 2})
@example((1.0, 1e21, -0.0))
@example((1.0, 0.001, -2.5, 0.1 + 0.2, 2.0**53 - 1, 2.0**52 - 0.5))
@example({"b": Status.HELD, "a": Harm.MOVE | Harm.CONTENT, "B": True})
def test_it_gives_the_bytes_of_rfc_8785(value):
    assert canonical.dumps(value) == rfc8785.dumps(value)


@pytest.mark.parametrize("value", [2**53, "\ud800", {1: 2}, float("nan"), {b"bytes"}], ids=ascii)
def test_it_refuses_what_rfc_8785_cannot_hold(value):
    with pytest.raises(rfc8785.CanonicalizationError):
        canonical.dumps(value)
