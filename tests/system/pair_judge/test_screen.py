"""Which pairs the screen lets through to the pair judge."""

import pytest

from erstwhile.system.pair_judge.screen import trained_screen

pytestmark = pytest.mark.no_space

REMARK = "What a lovely hike that was! Did you see the view from the top of the mountain?"
ANSWER = "That sounds wonderful. I love hiking in the mountains, it is so peaceful."


def test_two_remarks_on_one_topic_are_ruled_out():
    assert not trained_screen().passes((REMARK, ANSWER))


def test_an_update_passes_among_other_remarks():
    earlier = f"{REMARK} The club meets on Tuesdays."
    later = f"The club now meets on Fridays. {ANSWER}"

    assert trained_screen().passes((earlier, later))


@pytest.mark.parametrize(
    "other", ["Das war eine schöne Wanderung, und wir sind jetzt müde.", "山の景色がきれいでした", ""]
)
def test_what_is_not_english_is_not_ruled_out(other):
    assert trained_screen().passes((REMARK, other))
