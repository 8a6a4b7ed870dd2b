from hypothesis import given, settings
from hypothesis import strategies as st

from interferencedoctor.engine.minimiser import minimise

ITEMS = list(range(32))


@settings(derandomize=True)
@given(st.sets(st.sampled_from(ITEMS), min_size=1, max_size=4))
def test_it_finds_just_the_needed_items_in_few_trials(needed):
    asked = []

    def has_effect(some):
        asked.append(some)
        return needed <= set(some)

    assert minimise(ITEMS, has_effect) == sorted(needed)
    assert len(asked) <= 6 * len(needed)


@settings(derandomize=True)
@given(st.sampled_from(ITEMS), st.sets(st.integers(2, 31)))
def test_sets_that_give_no_answer_never_lose_the_needed_item(needed, silent_sizes):
    found = minimise(ITEMS, lambda some: None if len(some) in silent_sizes else needed in some)
    assert needed in found
