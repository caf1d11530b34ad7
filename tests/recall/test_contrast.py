import pytest

from erstwhile.recall.state.wording import contrast, is_rewording

pytestmark = pytest.mark.no_space


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The coupon handler calls the refund handler.", "The refund handler calls the coupon handler."),
        ("The fixture is in tests/cart/conftest.py.", "The fixture is in tests/tax/conftest.py."),
        ("The patch modifies power.h", "The patch modifies power.c"),
        ("SMC_Work: Added comprehensive documentation", "SMC_Work: Added proper context handling"),
        ("Pull request 41 touches the export view.", "Pull request 349 touches the export view."),
    ],
)
def test_sentences_of_one_form_are_neither_the_same_nor_at_odds(one, other):
    assert contrast(one, other, 0.95) in ("", "later")
    assert not is_rewording(one, other)


@pytest.mark.parametrize(
    ("other", "is_one"),
    [
        ("Ben waters office plants", True),
        ("The office plants are watered by Ben.", True),
        ("Ben is watered by the office plants.", False),
        ("Ben never waters the office plants.", False),
        ("Ben waters the office plants on Mondays.", False),
    ],
)
def test_a_rewording_has_the_same_words_in_the_same_roles(other, is_one):
    assert is_rewording("Ben waters the office plants.", other) == is_one
