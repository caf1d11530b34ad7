import json

import pytest

from erstwhile import NotFound, Refused
from tests.driving import revise, run, run_json, store


def event(memory, text, date="", **more):
    return store(memory, text, type="event", valid_from=date, **more)


def lives_in(memory, city, since):
    return store(memory, f"Ana lives in {city}", subject="Ana", relation="lives_in", object=city, valid_from=since)


def told(reply, part="events"):
    return [item["text"] for item in reply.get(part, [])]


def edges(reply):
    return [(item["date"], item.get("edge"), item["text"]) for item in reply["events"]]


@pytest.fixture
def launches(memory):
    for text, date in [("Launch", "2024-06-01"), ("Kickoff", "2023"), ("Jubilee", "2999"), ("Beta", "March 2024")]:
        event(memory, text, date)
    event(memory, "Rename", "label:after the merger")
    event(memory, "Outage")
    return memory


def test_events_come_by_date_and_the_undated_apart(launches):
    reply = launches.timeline()

    assert told(reply) == ["Kickoff", "Beta", "Launch", "Jubilee"]
    assert [item["tense"] for item in reply["events"]] == ["past", "past", "past", "future"]
    assert told(reply, "undated") == ["Rename", "Outage"]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"after": "2024", "before": "2025"}, ["Beta", "Launch"]),
        ({"after": "2024-03-15"}, ["Beta", "Launch", "Jubilee"]),
        ({"before": "2024-06-01"}, ["Beta", "Kickoff"]),
        ({"nearest": "2024-05-20", "limit": 2}, ["Launch", "Beta"]),
        ({"nearest": "now", "after": "2025"}, ["Jubilee"]),
    ],
)
def test_ranges_and_the_nearest(launches, asked, expected):
    assert told(launches.timeline(**asked)) == expected


def test_pages_hold_every_event_once_within_the_budget(launches):
    seen, offset = [], 0
    budget = 600 + 2 * len(launches.status()["project"])  # a dated and an undated event each name it
    while offset is not None:
        reply = launches.timeline(offset=offset, max_chars=budget)
        assert len(json.dumps(reply, separators=(",", ":"))) <= budget
        assert reply.get("next_offset") != offset
        seen += told(reply) + told(reply, "undated")
        offset = reply.get("next_offset")

    assert sorted(seen) == ["Beta", "Jubilee", "Kickoff", "Launch", "Outage", "Rename"]


def test_a_move_ends_one_home_and_starts_another(memory):
    first = lives_in(memory, "Lisbon", "2020")
    move = lives_in(memory, "Porto", "2025-03")
    lisbon = [("2020", "starts", "Ana lives in Lisbon"), ("2025-03", "ends", "Ana lives in Lisbon")]

    assert edges(memory.timeline()) == [*lisbon, ("2025-03", "starts", "Ana lives in Porto")]
    assert edges(memory.timeline(about="Lisbon")) == lisbon
    assert edges(memory.timeline(known_at=first["change"])) == lisbon[:1]
    revise(memory, move["id"], "retract")
    assert edges(memory.timeline(about="Ana")) == lisbon[:1]


def test_a_named_timeline_has_its_own_present_and_stays_off_the_real_one(memory):
    store(memory, kind="entity", type="timeline", title="The Voyage", fields={"now": "1851-06"})
    event(memory, "The ship sails", "1850", about=["The Voyage"])
    event(memory, "The ship sinks", "1851-08", fields={"timeline": "the voyage"})
    event(memory, "Launch", "2024")

    voyage = memory.timeline(timeline="the-voyage", nearest="now")

    assert [(item["text"], item["tense"]) for item in voyage["events"]] == [
        ("The ship sinks", "future"),
        ("The ship sails", "past"),
    ]
    assert told(memory.timeline()) == ["Launch"]
    with pytest.raises(NotFound, match="The Voyage"):
        memory.timeline(timeline="The Trip")


def test_events_alone_make_a_timeline(memory):
    event(memory, "The coronation", "1402", world="saga", fields={"timeline": "Reign"})

    assert told(memory.timeline(timeline="reign")) == ["The coronation"]


def test_worlds_and_projects_narrow_both_views(memory):
    event(memory, "Launch", "2024", project="shop")
    event(memory, "Audit", "2024", project="bank")
    dragon = event(memory, "The dragon wakes", "1200", world="saga")

    assert told(memory.timeline(projects=["shop"])) == ["Launch"]
    assert told(memory.timeline(worlds=["saga"])) == ["The dragon wakes"]
    assert [c["id"] for c in memory.timeline(view="changes", worlds=["saga"])["changes"]] == [dragon["change"]]


def test_changes_in_a_window_to_a_record_and_by_id(memory):
    home, other = lives_in(memory, "Lisbon", "2020"), store(memory, "The kettle is broken")
    fixed = revise(memory, other["id"], "correct", "misheard", text="The kettle is new")

    def ids(**asked):
        return [change["id"] for change in memory.timeline(view="changes", **asked)["changes"]]

    (middle,) = memory.timeline(view="changes", about=other["change"])["changes"]
    assert ids(after=middle["at"]) == [fixed["change"], other["change"]]
    assert ids(before=middle["at"]) == [home["change"]]
    assert ids(before="2001") == ids(after="2999") == []
    assert ids(about=other["id"]) == [fixed["change"], other["change"]]
    assert ids(limit=1, offset=1) == [other["change"]]
    ended = revise(memory, home["id"], "end", valid_until="2024")
    assert ids(about="Ana") == [ended["change"], home["change"]]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"after": "2025", "before": "2024"}, "later date"),
        ({"nearest": "03/04/2025"}, "ambiguous"),
        ({"view": "changes", "nearest": "now"}, "place events"),
    ],
)
def test_what_cannot_be_meant_is_refused(memory, asked, cause):
    with pytest.raises(Refused, match=cause):
        memory.timeline(**asked)


@pytest.mark.slow
def test_the_command_lists_events_and_changes(launches):
    assert "2024-03     Beta" in run("timeline").stdout
    assert told(run_json("timeline", "--after", "2025")) == ["Jubilee"]
    assert "Outage" in run("timeline", "--view", "changes", "--limit", "1").stdout
