"""A day is the person's day: in filters, questions and periods, wherever they are and whatever their clocks do."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from erstwhile import Memory
from erstwhile.model.errors import Refused
from erstwhile.model.requests.types import read_date
from erstwhile.model.time.dates import HOUR, day, iso, parse_moment
from erstwhile.model.time.mentions import moment_meant
from erstwhile.model.time.zones import in_zone, zone_name, zone_named
from erstwhile.system.settings import load_settings

LOS_ANGELES = "America/Los_Angeles"
AUCKLAND = "Pacific/Auckland"


def living_in(name):
    return in_zone(zone_named(name))


def say(memory, text, at):
    memory.ingest(messages=[{"speaker": "user", "text": text, "at": at}], title=text)


def texts(reply):
    return [hit.get("title") or hit["text"] for hit in reply["results"]]


@pytest.mark.no_space
@pytest.mark.parametrize(
    ("zone", "date", "start", "hours"),
    [
        (LOS_ANGELES, "2025-03-09", "2025-03-09T08:00:00Z", 23),
        (LOS_ANGELES, "Sunday 2 November 2025", "2025-11-02T07:00:00Z", 25),
        ("America/Santiago", "2025-09-07", "2025-09-07T04:00:00Z", 23),  # it has no midnight
        ("America/Havana", "2025-11-02", "2025-11-02T04:00:00Z", 25),  # it has two
        ("Australia/Lord_Howe", "2025-10-05", "2025-10-04T13:30:00Z", 23.5),
        ("Asia/Kathmandu", "2025-03-01", "2025-02-28T18:15:00Z", 24),
        ("UTC-03:30", "2025-03-01", "2025-03-01T03:30:00Z", 24),
    ],
)
def test_a_day_lasts_as_long_as_the_clocks_say(zone, date, start, hours):
    with living_in(zone):
        moment = parse_moment(date)
        assert iso(moment.earliest) == start
        assert moment.latest + 1 - moment.earliest == hours * HOUR
        assert day(moment.earliest) == day(moment.latest) == moment.text
        assert day(moment.earliest - 1) < moment.text < day(moment.latest + 1)


@pytest.mark.no_space
@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("yesterday", "2025-11-02"),
        ("3 days ago", "2025-10-31"),
        ("Last week", "2025-10-27/2025-11-02"),
        ("the past week", "2025-10-27/2025-11-03"),
        ("last 3 days", "2025-10-31/2025-11-03"),
        ("Friday", "2025-10-31"),
        ("on October 14", "2025-10-14"),
        ("yesterday at 5pm", "2025-11-03T01:00:00Z"),
        ("2 hours ago", "2025-11-04T04:57:00Z"),
    ],
)
def test_a_filter_counts_from_the_persons_today(typed, meant):
    with living_in(LOS_ANGELES):
        now = parse_moment("2025-11-03 22:57").earliest
        assert moment_meant(typed, now).text == meant


@pytest.mark.no_space
@pytest.mark.parametrize("typed", ["soon", "yesterday or so", "last week 17:00", "2025-02-30/2025-03-01"])
def test_a_filter_that_names_no_date_is_refused(typed):
    with pytest.raises(Refused):
        read_date(typed)


@pytest.mark.no_space
def test_the_setting_beats_the_machine_and_must_name_a_zone(monkeypatch):
    monkeypatch.setenv("TZ", AUCKLAND)
    load_settings()
    assert zone_name() == AUCKLAND
    monkeypatch.setenv("ERSTWHILE_TIMEZONE", LOS_ANGELES)
    load_settings()
    assert zone_name() == LOS_ANGELES
    for wrong in ("Pacific", "Los Angeles", "../UTC"):
        with pytest.raises(Refused, match=r"is not a time zone.*America/Los_Angeles"):
            load_settings(timezone=wrong)


@pytest.mark.sqlite
def test_an_evenings_work_belongs_to_that_day():
    with Memory(timezone=LOS_ANGELES) as west, Memory(timezone=AUCKLAND) as east:
        say(west, "We fixed the avatar upload.", "2025-07-13 18:30")
        say(west, "We fixed the export timeout.", "2025-07-14 17:00")  # midnight in UTC

        assert texts(west.search(after="2025-07-14", before="2025-07-15")) == ["We fixed the export timeout."]
        assert texts(east.search(after="2025-07-14", before="2025-07-15")) == ["We fixed the avatar upload."]
        assert "export" in west.search("what did we fix on July 14, 2025?")["results"][0]["text"]
        assert "avatar" in east.search("what did we fix on July 14, 2025?")["results"][0]["text"]


def test_a_date_without_a_time_is_that_date_everywhere(memory):
    with living_in(AUCKLAND):
        for date in ("2025-09-06", "2025-09-07", "2025-09-08"):
            say(memory, f"The standup of {date}.", date)

    for zone in (LOS_ANGELES, AUCKLAND, "America/Santiago", "Pacific/Kiritimati", "UTC"):
        with living_in(zone):
            window = {"after": "2025-09-07", "before": "2025-09-08"}
            assert texts(memory.search(**window)) == ["The standup of 2025-09-07."]
            assert [hit["text"] for hit in memory.search("standup", **window)["results"]] == [
                "The standup of 2025-09-07."
            ]


@pytest.mark.sqlite
@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])  # their dates always differ
def test_what_holds_from_today_is_current(zone):
    today = datetime.now(ZoneInfo(zone)).date()
    with Memory(timezone=zone) as memory:
        memory.remember([{"text": "The office is in Porto.", "valid_from": "today"}])
        memory.remember([{"text": "The office has a canteen.", "valid_from": str(today + timedelta(2))}])

        hits = {hit["text"]: hit for hit in memory.search("office", detail="full")["results"]}
        assert hits["The office is in Porto."]["valid_from"] == str(today)
        assert hits["The office is in Porto."]["status"] == "current"
        assert hits["The office has a canteen."]["status"] == "future"
        assert texts(memory.search("office", valid_at="last week")) == []
        assert texts(memory.search("office", known_at="last week")) == []
        assert len(texts(memory.search("office", known_at="this week"))) == 2


@pytest.mark.sqlite
def test_callers_in_two_zones_share_no_days(memory):
    memory.remember([{"text": "The launch.", "type": "event", "valid_from": "2025-03-01"}])

    for zone in (AUCKLAND, LOS_ANGELES, AUCKLAND):
        with living_in(zone):
            assert len(memory.timeline(after="2025-03-01", before="2025-03-02")["events"]) == 1
            assert memory.timeline(after="2025-02-28", before="2025-03-01")["events"] == []
            assert memory.timeline(after="2025-03-02", nearest="yesterday")["events"] == []


@pytest.mark.sqlite
@pytest.mark.parametrize("question", ["what did we fix yesterday?", "what did we do yesterday?"])
def test_yesterday_is_not_today(question):
    today = datetime.now(ZoneInfo(LOS_ANGELES)).date()
    with Memory(timezone=LOS_ANGELES) as memory:
        say(memory, "We fixed the build.", f"{today - timedelta(2)} 22:00")
        say(memory, "We fixed the export, whose query timed out on large accounts.", f"{today - timedelta(1)} 22:00")
        say(memory, "We did fix it.", f"{today} 00:00")

        assert "export" in memory.search(question)["results"][0]["text"]
