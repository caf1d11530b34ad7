"""What a model is given by default, and the loose arguments that models send."""

import asyncio
import json
import re
import tomllib
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import pytest
from mcp import Client

from erstwhile import Memory
from erstwhile.app.tools import MCP_TOOLS
from erstwhile.server.mcp.server import build_server
from erstwhile.writing.foreign.looser_forms import without_relative_dates
from tests.driving import revise, store


@pytest.fixture
def agents(home):
    with Memory(actor="coder") as opened:
        yield opened


def over_mcp(memory, tool, **arguments):
    async def call():
        async with Client(build_server(lambda _: memory, lambda _: list(MCP_TOOLS))) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(call())
    assert not result.is_error, result.structured_content
    return result.structured_content


def lives_in(memory, city, since):
    return store(memory, f"Ana lives in {city}.", subject="Ana", relation="lives_in", object=city, valid_from=since)


def test_a_hit_says_its_text_once_and_keeps_what_connectors_require(agents):
    id = store(agents, "Billing queues its jobs in Redis.", type="decision")["id"]

    (hit,) = over_mcp(agents, "search", query="Where does Billing queue its jobs?")["results"]
    fetched = over_mcp(agents, "fetch", id=id)

    for shown in (hit, fetched):
        assert (shown["id"], shown["title"], shown["url"]) == (id, "decision", f"erstwhile://default/{id}")
        assert (shown["text"], shown["by"]) == ("Billing queues its jobs in Redis.", "coder")
        assert "unreviewed" in shown["labels"] and shown["at"]
        assert not shown.keys() & {"citation", "status", "score", "kind"}
    assert json.dumps(hit).count("Redis") == 1


def test_full_detail_is_what_memory_gives(agents):
    id = store(agents, "Billing queues its jobs in Redis.")["id"]

    (hit,) = over_mcp(agents, "search", query="Redis", detail="full")["results"]

    assert hit.keys() == agents.search("Redis")["results"][0].keys()
    assert (hit["citation"], hit["status"]) == (f"{id}@1", "current")


def test_a_past_claim_says_so_with_its_dates_and_its_successor(agents):
    lisbon = lives_in(agents, "Lisbon", "2020")
    lives_in(agents, "Porto", "2024")

    hit = over_mcp(agents, "fetch", id=lisbon["id"])

    assert (hit["status"], hit["valid_from"], hit["valid_until"]) == ("past", "2020", "2024")
    assert [newer["text"] for newer in hit["newer"]] == ["Ana lives in Porto."]


def test_a_reworded_claim_can_still_be_cited(agents):
    id = store(agents, "Invoices go out on Mondays.")["id"]
    revise(agents, id, "correct", text="Invoices go out on Tuesdays.")

    (hit,) = over_mcp(agents, "search", query="invoices")["results"]

    assert agents.fetch(f"{hit['id']}@{hit['rev']}")["text"] == "Invoices go out on Tuesdays."


def test_a_users_fields_are_never_taken_for_a_hit(agents):
    fields = {"id": "7", "citation": "Knuth 1974", "status": "current", "score": 3}
    id = store(agents, "Optimise late.", fields=fields)["id"]

    assert over_mcp(agents, "fetch", id=id)["fields"] == fields


@pytest.mark.parametrize(("said", "days_ago"), [("today", 0), ("Yesterday", 1), ("3 days ago", 3), ("now", 0)])
def test_a_relative_start_is_kept_as_its_date_and_holds_at_once(agents, said, days_ago):
    lives_in(agents, "Lisbon", "2020")
    before = datetime.now(UTC)
    porto = agents.fetch(lives_in(agents, "Porto", said)["id"])
    days = {str(now.date() - timedelta(days=days_ago)) for now in (before, datetime.now(UTC))}

    assert porto["valid_from"][:10] in days
    assert porto["status"] == "current"


def test_a_window_may_be_relative(agents):
    store(agents, "Invoices go out on Mondays.")

    assert agents.search("invoices", after="last week")["results"]
    assert not agents.search("invoices", before="last week")["results"]


def test_an_imported_today_is_not_the_day_of_the_import():
    item = {"text": "Ana lives in Porto.", "valid_from": "today", "valid_until": "2031"}

    assert without_relative_dates(item) == {
        "text": "Ana lives in Porto.",
        "valid_until": "2031",
        "fields": {"imported_valid_from": "today"},
    }


def test_a_bare_quote_is_kept_and_the_claim_stays_the_agents(agents):
    id = store(agents, "The project uses pnpm.", evidence=[{"quote": "use pnpm, always"}])["id"]

    claim = agents.fetch(id)

    assert claim["evidence"][0]["quote"] == "use pnpm, always"
    assert claim["by"] == "coder" and "unreviewed" in claim["labels"]
    assert claim["corroboration"]["count"] == 0


def test_remember_names_exactly_the_relations_that_succeed():
    relations = tomllib.loads(files("erstwhile.model").joinpath("vocabularies/core.toml").read_text())["relations"]
    named = set(re.findall(r"\w+", MCP_TOOLS["remember"].description)) & relations.keys()

    assert named == {name for name, relation in relations.items() if relation.get("one_at_a_time")}
