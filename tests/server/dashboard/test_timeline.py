import html
import re

import pytest

from erstwhile.model.time.dates import parse_moment
from erstwhile.server.dashboard.formatting import date_words, gap_words


def event(text, date="", **more):
    return {"text": text, "type": "event", "fields": {"date": date} if date else {}} | more


def line(response):
    """The dates and gaps, from the top down."""
    return re.findall(r'(?:class="date">|class="gap"><span>)([^<]+)', response.text)


@pytest.mark.parametrize("words", ["2024", "Q4 2024", "Feb 2024", "3 May 0987", "3 May 2024, 10:00:05 UTC"])
@pytest.mark.no_space
def test_a_date_is_worded_as_exactly_as_it_was_given(words):
    assert date_words(parse_moment(words)) == words


@pytest.mark.parametrize(
    ("earlier", "later", "gap"),
    [("2016", "2019", "3 years"), ("2019", "2020", ""), ("2022-06", "2023", ""), ("2022-01", "2022-07-04", "6 months")],
)
@pytest.mark.no_space
def test_only_a_gap_that_the_dates_prove_is_labelled(earlier, later, gap):
    assert gap_words(parse_moment(earlier), parse_moment(later), least_days=90) == gap


def test_the_line_has_gaps_a_present_and_a_tray(site, memory):
    assert "Nothing has a date yet" in site.get("/timeline").text
    kiln = {"text": "The kiln is ours.", "valid_from": "2013-05", "valid_until": "2013-06-02", "about": ["Kiln"]}
    memory.remember([event("The shop opened.", "2010"), kiln, event("The lease ends.", "2999"), event("It flooded.")])

    shown = site.get("/timeline")
    assert line(shown)[:4] == ["2010", "3 years later", "May 2013", "2 Jun 2013"]
    assert line(shown)[5::2] == ["Now", "2999"]
    assert "It flooded." in shown.text.partition("Undated")[2]
    assert line(site.get("/timeline", order="newest", to="2013-05")) == ["May 2013", "3 years earlier", "2010"]
    assert "The shop" not in site.get("/timeline", about="kiln").text
    assert "Nothing is named" in site.get("/timeline", about="Nobody").text
    recorded = site.get("/timeline", clock="record")
    assert "remembered 5 records" in recorded.text
    assert line(recorded)[1:] == ["Now"]
    for garbage in ({"to": "soon"}, {"from": "2020", "to": "2010"}, {"clock": "x"}, {"undated": "-1"}):
        assert site.get("/timeline", **garbage).status_code == 400


def test_a_story_is_paged_and_has_its_own_present(site, memory):
    story = {"kind": "entity", "type": "timeline", "title": "Saga", "world": "novel", "fields": {"now": "1243"}}
    years = range(1200, 1245)
    memory.remember([story, *(event(f"Winter {n}", str(n), world="novel", about=["Saga"]) for n in years)])

    assert not line(site.get("/timeline"))
    first = site.get("/timeline", timeline="Saga")
    assert line(first) == [str(year) for year in years[:40]]
    following = html.unescape(re.search(r'rel="next" href="(.*?)"', first.text)[1])
    assert not line(site.get("/timeline", clock="record", world="real"))
    assert line(site.get("/timeline", clock="record", world="novel", about="Saga"))
    assert line(site.client.get(following)) == ["1240", "1241", "1242", "1243", "Now", "1244"]


@pytest.mark.sqlite
def test_a_fact_that_held_all_through_the_range_is_shown(site, owner):
    for city, year in [("Faro", "2015"), ("Lisbon", "2020"), ("Porto", "2025")]:
        home = {"subject": "Ana", "relation": "lives_in", "object": city, "valid_from": year}
        owner.remember([{"text": f"Ana lives in {city}."} | home])

    def lasting(first, last):
        text = site.get("/timeline", about="Ana", to=last, **{"from": first}).text
        assert "Nothing dated matches" not in text
        return re.findall(r'id="lasting-\w+-holds".*?Ana lives in (\w+)', text, re.S)

    assert lasting("2024", "2024") == ["Lisbon"]
    assert lasting("2026", "") == ["Porto"]
    assert lasting("2024", "2025") == []
