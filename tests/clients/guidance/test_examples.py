"""The skills are well formed, and every example call in them and in the guides works."""

import json
import re

import pytest
from ruamel.yaml import YAML

from erstwhile.clients import guidance
from tests.server.mcp.wire import Wire

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

SKILLS = guidance.skills()


def follow(server, *names):
    """Makes the calls in order, and returns the replies by tool. A line with an arrow names parts of the last one."""
    replies, ids = {}, {}
    for text in ((SKILLS | guidance.guides())[name] for name in names):
        blocks = re.findall(r"```\n(.*?)```", text, re.DOTALL)
        assert blocks and len(blocks) * 2 == text.count("```")
        rest = "".join(blocks)
        while rest := rest.strip():
            tool, rest = rest.split(" ", 1)
            arguments, end = json.JSONDecoder().raw_decode(rest)
            reply = server.call(tool, **json.loads(re.sub(r"<(\w+)>", lambda m: ids[m[1]], json.dumps(arguments))))
            replies.setdefault(tool, []).append(reply)
            rest = rest[end:].strip()
            if rest.startswith("->"):
                named, _, rest = rest.partition("\n")
                ids.update({name: part_of(reply, path) for name, path in re.findall(r"<(\w+)> is ([^,]+)", named)})
    return replies


def part_of(reply, path):
    for step in re.findall(r"\w+", path):
        reply = reply[int(step) if step.isdigit() else step]
    return reply


def the_queue_has_work(server):
    one, other = (server.remember(f"The Billing launch is in {month}.")["id"] for month in ("May", "June"))
    server.call("revise", revisions=[{"id": one, "action": "contradict", "others": [other]}])
    server.call("ingest", title="Retention", text="Billing keeps its invoices for ten years.")


def hits(server, **filters):
    found = server.call("search", limit=50, **filters)["results"]
    return {hit["text"]: hit.get("status", "current") for hit in found}


@pytest.fixture
def server():
    with Wire() as wire:
        yield wire
        wire.finish()


@pytest.mark.parametrize("name", SKILLS)
@pytest.mark.no_space
def test_a_skill_is_in_the_agent_skills_format(name):
    front = YAML(typ="safe").load(SKILLS[name].split("---\n")[1])
    description, body = guidance.described(SKILLS[name])

    assert front == {"name": name, "description": description}
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) and len(name) <= 64
    assert 0 < len(description) <= 1_024 and len(body) < 5_000


@pytest.mark.no_space
def test_every_skill_and_guide_is_followed_below(request):
    below = request.path.read_text(encoding="utf-8")

    assert [name for name in SKILLS | guidance.guides() if f'"{name}"' not in below] == []


def test_working_with_the_memory_keeps_history_and_the_briefing_shows_it(server):
    follow(server, "erstwhile-memory", "erstwhile-capture")
    known = hits(server, statuses=["current", "past"])
    assert known["Billing queues its background jobs in Postgres."] == "current"
    assert known["Invoices go out on Mondays."] == "current"

    replies = follow(server, "erstwhile-briefing", "searching")
    assert "Billing is released weekly." in json.dumps(replies["brief"][1])
    assert "weekly" in replies["fetch"][0]["text"]
    assert "Lisbon" in json.dumps(replies["search"][-2])


def test_working_through_the_queue_empties_it(server):
    the_queue_has_work(server)

    follow(server, "erstwhile-queue")

    assert not server.call("reflect", checks=["disputes", "unread_sources"])["findings"]


def test_discovery_builds_a_frame_that_signals_are_then_compared_with(server):
    replies = follow(server, "erstwhile-purpose", "erstwhile-signals")

    for part in ("New hires", "Same-day reviews", "Time to review"):
        assert part in json.dumps(replies["explore"][0])
    assert [finding["check"] for finding in replies["reflect"][0]["findings"]] == ["incomplete_frames"]
    assert "Friday" in replies["reflect"][1]["findings"][0]["subjects"][0]["text"]
    assert not server.call("reflect", checks=["open_discrepancies", "phantom_sessions"])["findings"]


def test_a_session_leaves_its_decision_behind(server):
    follow(server, "erstwhile-session")

    assert hits(server, types=["session"], fields={"status": "completed"})
    assert not server.call("reflect", checks=["phantom_sessions"])["findings"]


def test_a_lesson_is_found_by_its_symptom_and_a_slip_is_hidden(server):
    follow(server, "writing-a-lesson", "what-not-to-store")

    assert hits(server, query="database is locked", types=["lesson"])
    assert not hits(server, kinds=["claim"])
