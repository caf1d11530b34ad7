import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.model.time.dates import parse_moment
from erstwhile.model.time.mentions import asks_when, dates_in, has_time_expression

pytestmark = pytest.mark.no_space

NOW = parse_moment("2025-03-12T15:00:00Z").earliest  # a Wednesday


def read(text):
    return [(mention.moment.text, mention.relative) for mention in dates_in(text, NOW)]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Where did Ana live in 2024?", "2024"),
        ("the plan for 2026", "2026"),
        ("March 2025", "2025-03"),
        ("what happened in may 2023", "2023-05"),
        ("on 8 May, 2023", "2023-05-08"),
        ("on Monday, May 8th, 2023.", "2023-05-08"),
        ("the 8th of Sept. 2023", "2023-09-08"),
        ("December 1,2023", "2023-12-01"),
        ("2025-03-01", "2025-03-01"),
        ("at 2025-03-01T10:00:00Z", "2025-03-01"),
        ("on 25/12/2023", "2023-12-25"),
        ("Q3 2024", "2024-Q3"),
        ("the third quarter of 2024", "2024-Q3"),
        ("between 2019 and 2021", "2019-01-01/2021-12-31"),
        ("in 2019-2021", "2019-01-01/2021-12-31"),
        ("between March and May 2024", "2024-03-01/2024-05-31"),
        ("from November to February 2024", "2023-11-01/2024-02-29"),
        ("between August 11 and August 15 2023", "2023-08-11/2023-08-15"),
        ("between 3 and 5 May 2024", "2024-05-03/2024-05-05"),
        ("the first week of May 2023", "2023-05-01/2023-05-07"),
        ("the last week of May 2023", "2023-05-25/2023-05-31"),
        ("the first weekend of August 2023", "2023-08-05/2023-08-06"),
        ("the second half of 2023", "2023-07-01/2023-12-31"),
        ("early 2024", "2024-01-01/2024-04-30"),
        ("mid-June 2024", "2024-06-11/2024-06-20"),
        ("at the end of June 2024", "2024-06-21/2024-06-30"),
        ("summer 2023", "2023-06-01/2023-08-31"),
        ("the week before 9 June 2023", "2023-06-02/2023-06-08"),
        ("before 2024", "../2023-12-31"),
        ("until March 2024", "../2024-03-31"),
        ("after March 2024", "2024-04-01/.."),
        ("since late 2022", "2022-09-01/.."),
    ],
)
def test_a_written_date_is_read(text, meant):
    assert read(text) == [(meant, False)]
    assert has_time_expression(text)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("I went yesterday.", "2025-03-11"),
        ("the day before yesterday", "2025-03-10"),
        ("last night", "2025-03-11"),
        ("last week", "2025-03-03/2025-03-09"),
        ("last weekend", "2025-03-08/2025-03-09"),
        ("last Friday", "2025-03-07"),
        ("last Wednesday", "2025-03-05"),
        ("next Wednesday", "2025-03-19"),
        ("We met on Friday", "2025-03-07"),
        ("We will meet on Friday", "2025-03-14"),
        ("two weeks ago", "2025-02-24/2025-03-02"),
        ("a few days ago", "2025-03-07/2025-03-10"),
        ("a year ago", "2024"),
        ("last year", "2024"),
        ("next month", "2025-04"),
        ("in the last 3 days", "2025-03-09/2025-03-12"),
        ("in June", "2024-06"),
        ("in March", "2025-03"),
        ("I'll move in June", "2025-06"),
        ("in June last year", "2024-06"),
        ("last summer", "2024-06-01/2024-08-31"),
        ("on January 9", "2025-01-09"),
        ("the last week of May", "2024-05-25/2024-05-31"),
        ("between January and June", "2025-01-01/2025-06-30"),
        ("since last week", "2025-03-03/.."),
    ],
)
def test_a_relative_date_counts_from_now(text, meant):
    assert read(text) == [(meant, True)]
    assert has_time_expression(text)


@pytest.mark.parametrize(
    "text",
    [
        *("port 2024", "fixed in #2020", "in v2024.1", "in 2024.1", "fits in 2048 bytes", "Windows 2019", "in 2000 ms"),
        *("a limit of 2000", "from 1500 to 2000", "sold for $2020", "see CVE-2021-44228", "ports 2020-2024"),
        *("This may fail", "May I ask?", "what you put in may break", "step 3 may fail", "we march 5 miles"),
        *("April wrote it", "written in Spring Boot", "runs on Mondays", "on 30 February 2024", "on 03/04/2025"),
        *("ticket ABC-2024-05", "a bug in Q3.py", "it depends on April"),
    ],
)
def test_what_only_looks_like_a_date_is_none(text):
    assert read(text) == []


def test_offsets_cover_the_words_that_shape_the_range():
    text = "İİ moved in March 2025, and has rented since early 2020."
    assert [text[one.start : one.end] for one in dates_in(text, NOW)] == ["March 2025", "since early 2020"]


def test_a_vague_time_is_still_a_time_expression():
    assert all(map(has_time_expression, ["I recently moved", "ages ago", "We've had him for three years"]))
    assert not any(map(has_time_expression, ["Chicago is windy", "This may use port 2024", ""]))


def test_questions_that_ask_when():
    asking = ["When did Ana move?", "So, when's the demo", "What year was it?", "How long ago did we ship?"]
    assert all(map(asks_when, asking))
    assert not any(map(asks_when, ["What happens when it fails?", "When it fails, who is paged?", "the timeout"]))


WORDS = "in since between and to the last next early first week of may June 31 0 2024 1500 999 years ago Friday - ,"


@pytest.mark.slow
@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=14))
def test_any_text_gives_ordered_mentions_of_real_ranges(words):
    text, end = " ".join(words), 0
    for mention in dates_in(text, NOW):
        assert end <= mention.start < mention.end <= len(text)
        assert mention.moment.earliest <= mention.moment.latest
        end = mention.end
