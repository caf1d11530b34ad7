import re
from datetime import datetime
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from erstwhile.model.time.dates import parse_moment
from erstwhile.model.time.zones import in_zone, zone_named
from erstwhile.server.dashboard.formatting import date_words
from tests.driving import store

LOS_ANGELES = "America/Los_Angeles"
AUCKLAND = "Pacific/Auckland"


@pytest.fixture
def two_evenings(memory, monkeypatch):
    """In Los Angeles, the evenings before and after the clocks go back. It is now 23:40 on the second."""

    def set_clock(text):
        nanoseconds = int(datetime.fromisoformat(text).timestamp()) * 10**9
        monkeypatch.setattr("erstwhile.system.clock.time", SimpleNamespace(time_ns=lambda: nanoseconds))

    set_clock("2031-11-01T23:30:00-07:00")
    store(memory, "The kiln is hot.")
    set_clock("2031-11-02T00:10:00-07:00")
    store(memory, "The gate is green.")
    set_clock("2031-11-02T23:30:00-08:00")
    store(memory, "Tea is at four.")
    set_clock("2031-11-02T23:40:00-08:00")


def page_in(zone, site, path, **query):
    response = site.client.get(site.url(path), params=query, headers={"Erstwhile-Zone": zone})
    assert response.status_code == 200
    return response.text


@pytest.mark.no_space
@pytest.mark.parametrize("zone", [LOS_ANGELES, AUCKLAND])
@pytest.mark.parametrize("words", ["2024", "Q1 2025", "Q4 2024", "Mar 2025", "9 Mar 2025", "2 Nov 2025", "6 Apr 2025"])
def test_a_stated_date_has_the_same_words_in_every_zone(zone, words):
    with in_zone(zone_named(zone)):
        assert date_words(parse_moment(words)) == words


@pytest.mark.no_space
@pytest.mark.parametrize("words", ["2 Nov 2025, 01:30:00 UTC-07:00", "2 Nov 2025, 01:30:00 UTC-08:00"])
def test_the_hour_that_clocks_show_twice_reads_back(words):
    with in_zone(zone_named(LOS_ANGELES)):
        assert date_words(parse_moment(words)) == words


def test_changes_are_grouped_by_the_browsers_days(site, two_evenings):
    def bars(zone):
        return re.findall(r"<title>(\d+ \w+: [1-9]) change", page_in(zone, site, "/"))

    def headings(zone):
        return re.findall(r"<h2>(\w+, \d.*?)</h2>", page_in(zone, site, "/activity"))

    assert bars(LOS_ANGELES) == ["1 Nov: 1", "2 Nov: 2"]
    assert bars(AUCKLAND) == bars("Nowhere/Known") == ["2 Nov: 2", "3 Nov: 1"]
    assert headings(LOS_ANGELES) == ["Today, 2 Nov 2031", "Yesterday, 1 Nov 2031"]
    assert headings(AUCKLAND) == ["Today, 3 Nov 2031", "Yesterday, 2 Nov 2031"]
    assert ">23:30</time>" in page_in(LOS_ANGELES, site, "/timeline", clock="record")


@pytest.mark.sqlite
def test_date_fields_take_yesterday_and_last_week(site, two_evenings, monkeypatch):
    now = datetime.fromisoformat("2031-11-02T23:40:00-08:00")
    monkeypatch.setattr("erstwhile.model.requests.types.datetime", SimpleNamespace(now=lambda _: now))

    def shown(path, **query):
        page = page_in(LOS_ANGELES, site, path, **query)
        return [word for word in ("kiln", "gate", "Tea") if f"{word} is" in page]

    assert shown("/activity", **{"from": "yesterday", "to": "yesterday"}) == ["kiln"]
    assert shown("/activity", **{"from": "today"}) == ["gate", "Tea"]
    assert shown("/activity", **{"from": "last week"}) == ["kiln", "gate", "Tea"]
    assert shown("/search", known_at="yesterday") == ["kiln"]
    assert 'data-words="1 Nov 2031"' in page_in(LOS_ANGELES, site, "/graph", valid_at="yesterday")
    assert 'data-words="2031-10-20/2031-10-26"' in page_in(LOS_ANGELES, site, "/graph", valid_at="last week")


@pytest.mark.slow
@pytest.mark.sqlite
def test_the_browser_tells_its_zone(page, site, two_evenings):
    devtools = page.context.new_cdp_session(page)
    devtools.send("Emulation.setTimezoneOverride", {"timezoneId": LOS_ANGELES})
    try:
        page.goto(site.url("/activity"))
        expect(page.locator("main")).to_contain_text("Today, 2 Nov 2031")

        page.goto(site.url("/search"))
        field = page.get_by_role("textbox", name="Known on")
        field.fill("2031-11-02T07:30Z")
        field.press("Enter")
        expect(field).to_have_value("2 Nov 2031, 00:30:00 UTC-07:00")
    finally:
        devtools.detach()
