"""The days and times in replies are the reader's."""

from datetime import datetime

import pytest

from erstwhile.cli import render
from erstwhile.files.readers import commits
from erstwhile.model.time.dates import parse_moment
from erstwhile.model.time.showing import local_bound
from erstwhile.model.time.zones import in_zone, zone_named
from tests.driving import store
from tests.repositories import GitRepository

pytestmark = pytest.mark.sqlite

LOS_ANGELES = zone_named("America/Los_Angeles")
AUCKLAND = zone_named("Pacific/Auckland")


@pytest.mark.parametrize(
    ("zone", "said", "shown"),
    [
        (LOS_ANGELES, "2025-12-15T02:30:00Z", "2025-12-14T18:30:00-08:00"),
        (LOS_ANGELES, "2025-11-02T08:30:00Z", "2025-11-02T01:30:00-07:00"),
        (LOS_ANGELES, "2025-11-02T09:30:00Z", "2025-11-02T01:30:00-08:00"),
        (LOS_ANGELES, "2025-07-02T00:00:00.4Z", "2025-07-01T17:00:00-07:00"),
        (AUCKLAND, "2025-04-05T11:30:00Z", "2025-04-06T00:30:00+13:00"),
        (AUCKLAND, "2025-04-06T11:30:00Z", "2025-04-06T23:30:00+12:00"),
    ],
)
def test_a_hit_has_the_readers_day_and_offset(memory, zone, said, shown):
    memory.ingest(messages=[{"speaker": "user", "text": "We fixed the export timeout.", "at": said}])

    with in_zone(zone):
        (hit,) = memory.search("export timeout")["results"]
        assert hit["at"] == memory.fetch(hit["id"])["at"] == shown


@pytest.mark.parametrize("zone", [LOS_ANGELES, AUCKLAND])
def test_a_stated_date_is_the_same_in_every_zone(memory, zone):
    memory.ingest(title="Minutes", text="The kiln was fired.", at="2025-03-01")
    id = store(memory, "Ana rents the studio.", valid_from="2025-03-01", valid_until="2999-06-01T02:00:00Z")["id"]

    with in_zone(zone):
        assert memory.search("kiln fired")["results"][0]["at"].startswith("2025-03-01")
        claim = memory.fetch(id)
    assert claim["valid_from"] == "2025-03-01"
    until = datetime.fromisoformat(claim["valid_until"])
    assert until == datetime.fromisoformat("2999-06-01T02:00:00Z")
    assert until.utcoffset() == until.astimezone(zone).utcoffset()


def test_a_changes_time_is_printed_with_its_offset_and_can_be_given_back(memory, capsys):
    store(memory, "The kiln is hot.")
    store(memory, "The kiln is blue.")

    with in_zone(zone_named("Asia/Kolkata")):
        reply = memory.timeline(view="changes")
        first = min(change["at"] for change in reply["changes"])
        then = memory.search("kiln", known_at=first)
    render.changes(reply)

    assert [hit["text"] for hit in then["results"]] == ["The kiln is hot."]
    assert f"{first[:10]} {first[11:16]} UTC+05:30" in " ".join(capsys.readouterr().out.split())


@pytest.mark.no_space
@pytest.mark.parametrize("zone", [LOS_ANGELES, AUCKLAND])
@pytest.mark.parametrize("bound", ["0001-01-01T00:00:01Z", "1800-05-03T10:00:00Z", "9999-12-31T23:59:59Z"])
def test_a_far_off_time_reads_back_as_the_same_instant(zone, bound):
    with in_zone(zone):
        assert parse_moment(local_bound(bound)).text == bound


def test_commits_keep_their_sources_in_every_zone(tmp_path):
    shop = GitRepository(tmp_path / "shop")
    shop.git("commit", "--allow-empty", "-m", "Open the shop", when="2025-03-01T02:00:00")

    with in_zone(LOS_ANGELES):
        (source,) = commits.read(shop.root / ".git")
    assert source.origin.endswith(":2025-03")
