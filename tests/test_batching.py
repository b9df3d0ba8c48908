from hypothesis import given
from hypothesis import strategies as st

from nbsql.batching import batches_of


@given(st.lists(st.integers(1, 50)), st.integers(1, 100), st.integers(1, 4))
def test_every_item_is_kept_in_order_in_batches_of_bounded_size(sizes, most, workers):
    batches = list(batches_of(sizes, int, most=most, shares=[1] * workers))
    assert [size for batch in batches for size in batch] == sizes
    assert all(0 < sum(batch) <= most + 100 for batch in batches)


def test_the_last_round_is_shared_out_unless_it_is_small():
    assert list(map(len, batches_of([1] * 10, int, most=100, least=2, shares=(0.4, 0.6)))) == [4, 6]
    assert list(map(len, batches_of([1] * 10, int, most=100, least=8, shares=(0.4, 0.6)))) == [10]
