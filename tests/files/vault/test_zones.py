from types import SimpleNamespace

import pytest

from erstwhile.model.time.dates import parse_moment
from erstwhile.model.time.zones import in_zone, zone_named
from tests.driving import revise, store
from tests.files.vault.pages import Pages

pytestmark = pytest.mark.sqlite


def test_a_change_of_zone_is_no_edit_and_moves_no_date(home, tmp_path, monkeypatch):
    nanoseconds = parse_moment("2031-02-28T18:30:00-08:00").earliest * 1000
    monkeypatch.setattr("erstwhile.system.clock.time", SimpleNamespace(time_ns=lambda: nanoseconds))
    with Pages(home, tmp_path / "Notes") as vault:
        with in_zone(zone_named("America/Los_Angeles")):
            id = store(vault.agent, "Freeze it.", type="lesson", title="Clocks")["id"]
            store(vault.agent, "The office closes at six.", valid_from="2025-03-01")
            vault.sync()
        claims, lesson = vault.names()
        assert lesson == "Lessons/2031-02-28-clocks.md"
        assert "office closes at six" in vault.read(claims)

        with in_zone(zone_named("Pacific/Auckland")):
            revise(vault.agent, id, "correct", text="Freeze the clock.")
            vault.edit(claims, "at six", "at seven")
            before = vault.position()
            vault.sync()

        assert vault.position() == before + 1
        assert vault.names() == [claims, lesson]
        assert vault.claims() == ["The office closes at seven."]
        assert "2025-03-01" in vault.line(claims, "at seven")
        assert "Date: 2031-02-28\n" in vault.read(lesson)
        assert "Freeze the clock." in vault.read(lesson)


def test_a_line_that_is_past_further_east_was_not_moved_by_the_owner(home, tmp_path, monkeypatch):
    nanoseconds = parse_moment("2031-02-28T12:30:00-08:00").earliest * 1000
    monkeypatch.setattr("erstwhile.system.clock.time", SimpleNamespace(time_ns=lambda: nanoseconds))
    with Pages(home, tmp_path / "Notes") as vault:
        with in_zone(zone_named("Pacific/Auckland")):
            id = store(vault.agent, "Ana rents the studio.", valid_from="2030", valid_until="2031-02-28")["id"]
            store(vault.agent, "The office closes at six.")
            vault.sync()
        (claims,) = vault.names()
        assert "Ana rents" in vault.read(claims).partition("## Past")[2]

        with in_zone(zone_named("America/Los_Angeles")):
            vault.edit(claims, "at six", "at seven")
            vault.sync()
            rent = vault.owner.fetch(id)

        assert (rent["status"], rent["valid_until"]) == ("current", "2031-02-28")
        assert "The office closes at seven." in vault.claims()
