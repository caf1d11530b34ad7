from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erstwhile.model.errors import Refused
from erstwhile.model.time.dates import DAY, Moment, day, instant, iso, parse_moment

pytestmark = pytest.mark.no_space

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)

SPELLINGS = {
    "2024": ["2024", " 2024 ", "in 2024", "２０２４"],
    "0001": ["0001"],
    "2025-Q1": ["Q1 2025", "2025-q1", "2025Q1", "Q1 of 2025"],
    "2025-03": ["2025-3", "March 2025", "Mar. 2025", "MARCH, 2025", "03/2025", "2025 March", "2025年3月"],
    "2025-03-01": ["2025-3-1", "2025/03/01", "1 March 2025", "March 1st, 2025", "the 1st of March 2025", "20250301"],
    "2025-03-03": ["03/03/2025", "Monday, 3 March 2025", "3-Mar-2025", "2025-03-03 UTC"],
    "2025-03-25": ["25/03/2025", "03/25/2025", "25.03.2025"],
    "2024-03-15": ["March-15-2024"],
    "2024-02-29": ["29 Feb 2024"],
    "2023-05-08T13:56:00Z": ["1:56 pm on 8 May, 2023", "May 8, 2023 at 1:56 P.M.", "2023/05/08 (Mon) 13:56"],
    "2025-03-01T00:00:00Z": ["1 March 2025 12am", "2025-02-28T24:00", "2025-02-28T18:30-05:30"],
    "2025-03-01T12:00:00Z": ["12 pm, 1 March 2025", "2025-03-01T12", "20250301T120000Z"],
    "2025-03-01T09:00:00Z": [
        "Sat, 1 Mar 2025 10:00 +0100",
        "Sat, 1 Mar 2025 10:00:00 +0100 (CET)",
        "Sat Mar 1 10:00:00 2025 +0100",
        "2025-03-01 09:00 UTC",
        "2025-03-01 10:00 GMT+1",
        "2025-03-01 10:00:00+01",
        "2025-03-01t09:00:00.000z",
    ],
    "2025-10-01T09:00:00Z": ["9:00 Oct 1 2025"],
    "2025-03-01T10:00:00.5Z": ["2025-03-01T10:00:00,500"],
    "2025-03-01T10:00:00.123456Z": ["2025-03-01T10:00:00.123456789Z"],
}


@pytest.mark.parametrize(("text", "canonical"), [(text, key) for key, texts in SPELLINGS.items() for text in texts])
def test_a_date_is_read_as_people_write_it(text: str, canonical: str) -> None:
    assert parse_moment(text).text == canonical
    assert parse_moment(text) == parse_moment(canonical)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("2024", "2024-01-01", "2024-12-31"),
        ("2024-Q2", "2024-04-01", "2024-06-30"),
        ("2024-02", "2024-02-01", "2024-02-29"),
        ("1969-12-31", "1969-12-31", "1969-12-31"),
        ("9999", "9999-01-01", "9999-12-31"),
    ],
)
def test_a_date_covers_its_whole_unit(text: str, first: str, last: str) -> None:
    moment = parse_moment(text)

    assert iso(moment.earliest) == f"{first}T00:00:00Z"
    assert iso(moment.latest) == f"{last}T23:59:59.999999Z"
    assert day(moment.latest) == last


def test_instants_count_microseconds_from_the_epoch() -> None:
    assert parse_moment("1970-01-02T00:00Z") == Moment("1970-01-02T00:00:00Z", DAY, DAY)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2025", "3 April 2025 .* or 4 March 2025"),
        ("03.04.2025 10:00", "ambiguous"),
        ("2025-02-29", "29 is not a day in February 2025"),
        ("2025-13", "13 is not a month"),
        ("13/14/2025", "impossible"),
        ("0000", "0 is not a year"),
        ("Q5 2025", "5 is not a quarter"),
        ("Friday 1 March 2025", "is a Saturday"),
        ("Friday March 2025", "no day"),
        ("2025-03-01 24:01", "impossible time"),
        ("2025-03-01 13:00 pm", "impossible time"),
        ("2025-03-01T10:00+25:00", "impossible offset"),
        ("2025-03-01 10:00 CST", "Give an offset"),
        ("0001-01-01T00:00+01:00", "outside the years"),
        ("March 2025 10:00", "no day"),
        ("March 15", "no four-digit year"),
        ("25/03/25", "two-digit year"),
        ("March 99", "two-digit year"),
        ("yesterday", "Give the date"),
        ("3 days ago", "Give the date"),
        ("Friday", "Give the date"),
        ("", "not a date"),
        ("2020-2024", "not a date"),
        ("before 2024", "not a date"),
        ("1740823200", "not a date"),
        pytest.param("9" * 5000, "too long", id="long"),
    ],
)
def test_what_would_need_a_guess_is_refused(text: str, cause: str) -> None:
    with pytest.raises(Refused, match=cause):
        parse_moment(text)


@seeded
@given(st.integers(parse_moment("0001").earliest, parse_moment("9999").latest))
def test_every_instant_parses_back(at: int) -> None:
    assert parse_moment(iso(at)) == instant(at)
    assert 0 <= at - parse_moment(day(at)).earliest < DAY


PIECES = ["2025", "0000", "9999", "1", "03", "31", "-", "/", " ", ":", "T", "Z", "+", "pm", "may", "q", "sat", "٣"]


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_read_or_refused(text: str) -> None:
    with suppress(Refused):
        parse_moment(text)
