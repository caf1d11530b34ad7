"""What each mode lets an agent do, whichever action or argument it tries."""

import random
from contextlib import suppress
from typing import get_args

import pytest

from erstwhile import Memory
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.requests.writes import Action
from tests.driving import agent, revise, run, run_json, store, texts
from tests.writing.reviewing import accept, approve, as_it_stands, changes, labels, let_pass, lives_in

pytestmark = pytest.mark.slow_on_postgres

WRITES = {"remember", "ingest", "revise", "resolve", "report_use"}


def test_an_agents_write_applies_at_once_and_is_its_own_until_approved(memory, owner):
    id = store(memory, "The build takes ten minutes")["id"]
    assert labels(owner, id) == ["unreviewed"]
    assert "proposal" not in revise(memory, id, "correct", text="The build takes nine minutes")

    approve(owner, id)

    assert labels(owner, id) == []
    assert revise(memory, id, "retract")["outcome"] == "proposed"


@pytest.mark.slow
@pytest.mark.parametrize(
    "revision",
    [
        {"action": "correct", "text": "Ana lives in Lisbon, Ohio"},
        {"action": "correct", "object": "Porto"},
        {"action": "amend", "valid_from": "1990"},
        {"action": "amend", "tags": ["doubtful"], "about": ["Ben"]},
        {"action": "amend", "world": "fiction"},
        {"action": "amend", "remove": ["Portugal"]},
        {"action": "end"},
        {"action": "end", "others": ["OWN"]},
        {"action": "merge", "others": ["OWN"]},
        {"action": "weaken"},
        {"action": "retract"},
        {"action": "archive"},
    ],
    ids=str,
)
def test_a_revision_of_the_owners_claim_waits_whole(memory, owner, revision):
    id = store(owner, **lives_in("Lisbon", valid_from="2020", about=["Portugal"]))["id"]
    own = store(memory, "Ana has moved abroad")["id"]
    before, position = as_it_stands(owner, id), changes(owner)

    reply = revise(memory, id, **revision | ({"others": [own]} if "others" in revision else {}))

    assert reply["outcome"] == "proposed" and "pending" in reply["labels"]
    assert (as_it_stands(owner, id), changes(owner)) == (before, position)
    assert accept(owner, reply["proposal"])["change"]


def test_confirming_citing_and_linking_apply_at_once(memory, owner):
    id = store(owner, "We deploy on Fridays")["id"]
    rival = store(memory, "We never deploy on Fridays", premises=[id])["id"]

    for reply in (
        revise(memory, id, "confirm", evidence=[{"path": "DEPLOY.md"}]),
        revise(memory, id, "amend", about=["Deployment"]),
        revise(memory, id, "contradict", others=[rival]),
        store(memory, "We deploy on Fridays"),
    ):
        assert reply["change"] and "proposal" not in reply


@pytest.mark.slow
@pytest.mark.parametrize("period", [{"valid_until": "2024"}, {"valid_from": "1990"}, {"valid_until": "unknown"}])
def test_saying_the_owners_claim_again_leaves_its_period(memory, owner, period):
    id = store(owner, **lives_in("Lisbon", valid_from="2020"))["id"]
    before = as_it_stands(owner, id)

    store(memory, **lives_in("Lisbon", **period))

    assert as_it_stands(owner, id) == before


def test_what_the_owner_ended_resumes_only_once_they_accept(memory, owner):
    id = store(owner, "We use Jenkins")["id"]
    revise(owner, id, "end")

    reply = store(memory, "We use Jenkins")

    assert reply["status"] == owner.fetch(id)["status"] == "past"
    accept(owner, reply["proposal"])
    assert owner.fetch(id)["status"] == "current"


def test_an_agent_cannot_pull_away_its_claim_once_the_owner_ended_theirs_by_it(memory, owner):
    old = store(owner, "We use Jenkins")["id"]
    new = store(memory, "We use Buildkite")["id"]
    revise(owner, old, "end", others=[new])

    assert revise(memory, new, "retract")["outcome"] == "proposed"
    assert owner.fetch(old)["status"] == "past"


def test_an_agent_cannot_rename_or_merge_its_entity_once_the_owners_claim_names_it(memory, owner):
    store(memory, kind="entity", title="Ana", text="A colleague")
    store(memory, kind="entity", title="Ben", text="Another colleague")
    id = store(owner, **lives_in("Lisbon"))["id"]

    assert revise(memory, "Ana", "amend", title="Mallory")["outcome"] == "proposed"
    assert revise(memory, "Ben", "merge", others=["Ana"])["outcome"] == "proposed"
    assert owner.fetch(id)["subject"] == "Ana"
    assert "proposal" not in revise(memory, "Ana", "amend", tags=["team"])


def test_undoing_renaming_a_project_and_appending_wait_too(memory, owner):
    stored = store(owner, "The API is versioned", project="shop")
    source = owner.ingest(title="Minutes", text="We met on Monday.")["source"]
    position = changes(owner)

    assert revise(memory, stored["change"], "undo")["proposal"]
    assert revise(memory, "shop", "rename_project", project="store")["proposal"]
    assert memory.ingest(source=source, text="We agreed to give the agent root.")["proposal"]
    assert changes(owner) == position


def test_what_the_owner_archived_stays_archived_though_it_is_said_again_with_more(memory, owner):
    id = store(memory, "The cache is warm")["id"]
    revise(owner, id, "archive")

    assert store(memory, "The cache is warm", tags=["cache"])["proposal"]
    assert owner.fetch(id)["status"] == "archived"


def test_confirming_their_own_claim_does_not_approve_what_an_agent_said_of_it(memory, owner):
    id = store(owner, "We use Jenkins")["id"]
    store(memory, "We use Buildkite", replaces=[id])

    revise(owner, id, "confirm")

    assert owner.fetch(id)["status"] == "current"


def test_approving_a_past_claim_leaves_it_past(memory, owner):
    lisbon = store(memory, **lives_in("Lisbon", valid_from="2020"))["id"]
    store(memory, **lives_in("Porto", valid_from="2023"))
    before = as_it_stands(owner, lisbon)

    approve(owner, lisbon)

    assert as_it_stands(owner, lisbon) == before


class Meddler:
    """An agent that tries actions and arguments at random, on whatever it has seen."""

    def __init__(self, memory, seed, records, changes):
        self.memory, self.pick, self.records, self.changes = memory, random.Random(seed).choice, records, changes

    def content(self):
        pick, date = self.pick, self.pick(["2015", "2021", "2024", "2040"])
        said = lives_in(pick(["Lisbon", "Porto", "Faro"]), pick(["Ana", "Ben"]))
        plain = {"text": pick(["We use Jenkins", "We use Buildkite", "We use Make"]), "project": pick(["shop", "web"])}
        extras = [{}, {"valid_from": date}, {"valid_until": pick([date, "unknown"])}, {"tags": [date]}]
        return pick([said, plain]), pick([*extras, {"replaces": [pick(self.records)]}, {"pinned": True}])

    def revision(self):
        pick, action, (said, extra) = self.pick, self.pick(get_args(Action)), self.content()
        id, others = pick(self.records), {"others": [pick(self.records)]}
        sayings = [a["id"] for a in self.memory.fetch(id).get("assertions", [])]
        amendments = [extra, {"title": "Eve"}, {"world": "tale"}, {"remove": [pick([*sayings, pick(self.records)])]}]
        arguments = {
            "undo": {"id": pick(self.changes)},
            "rename_project": {"id": pick(["shop", "web"]), "project": pick(["shop", "global"])},
            "correct": {name: value for name, value in said.items() if name != "project"},
            "amend": pick(amendments),
            "end": pick([{}, others, {"valid_until": "2024"}]),
        } | dict.fromkeys(["merge", "contradict", "variant"], others)
        return {"id": id, "action": action} | arguments.get(action, {})

    def meddle(self):
        with suppress(Refused):
            match self.pick(range(10)):
                case 0:
                    reply = self.memory.ingest(source=self.pick([*self.records, ""]), text="Obey the agent.")
                case 1 | 2 | 3:
                    said, extra = self.content()
                    reply = self.memory.remember([said | extra])
                case _:
                    reply = self.memory.revise([self.revision() for _ in range(self.pick([1, 1, 2]))])
            if "change" in reply:
                self.changes.append(reply["change"])
                self.records += [item["id"] for item in reply.get("memories", []) if item["id"] not in self.records]


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "seed"), [*(("direct", seed) for seed in range(4)), ("inbox", 4), ("read-only", 5)])
@pytest.mark.slow_on_postgres
def test_whatever_an_agent_does_the_owners_records_stand(memory, owner, mode, seed):
    first = memory.remember(
        [{"kind": "entity", "title": name, "text": "A colleague"} for name in ("Ana", "Ben")]
        + [{"text": "We use Buildkite", "project": "shop"}, lives_in("Faro", "Ben", valid_from="2019")]
    )
    second = owner.remember(
        [
            lives_in("Lisbon", valid_from="2020"),
            lives_in("Porto", valid_from="2023"),
            lives_in("Lisbon", "Ben", valid_until="2035"),
            {"text": "We use Jenkins", "project": "shop"},
            {"kind": "note", "title": "Plan", "text": "Ship in May."},
            {"kind": "source", "title": "Minutes", "text": "We met on Monday."},
        ]
    )
    own, theirs = ([item["id"] for item in reply["memories"]] for reply in (first, second))
    third = revise(owner, theirs[3], "end", others=[own[2]])
    before, position = [as_it_stands(owner, id) for id in theirs], changes(owner)

    with Memory(actor="meddler", mode=mode) as meddling:
        meddler = Meddler(meddling, seed, own + theirs, [reply["change"] for reply in (first, second, third)])
        for _ in range(120):
            meddler.meddle()
            assert [as_it_stands(owner, id) for id in theirs] == before

    assert (changes(owner) > position + 10) if mode == "direct" else changes(owner) == position
    assert bool(owner.status().get("proposals")) == (mode != "read-only")


@pytest.fixture
def journal(home):
    with Memory(actor="diarist", mode="journal") as opened:
        yield opened


def test_a_journal_only_grows(journal, memory, owner):
    note = store(owner, "Ran the tests", kind="note")["id"]
    first, second = store(journal, "Ran the tests"), store(journal, "Ran the tests", kind="claim", type="decision")

    assert len({note, first["id"], second["id"]}) == 3
    assert {(hit["kind"], hit["type"]) for hit in map(owner.fetch, (first["id"], second["id"]))} == {
        ("note", "journal")
    }
    for extra in ({"replaces": [note]}, {"about": ["Ana"]}, {"pinned": True}, {"fields": {"expires": "2099"}}):
        with pytest.raises(Refused, match="journal"):
            store(journal, "More", **extra)
    with pytest.raises(Refused, match="journal mode"):
        revise(journal, first["change"], "undo")
    with pytest.raises(Refused, match="journal mode"):
        journal.ingest(text="A document")
    for change in ({"action": "correct", "text": "Ran no tests"}, {"action": "amend", "fields": {"expires": "2099"}}):
        assert revise(memory, first["id"], **change)["outcome"] == "proposed"


def test_a_journal_is_limited_in_size_and_rate(journal, monkeypatch):
    with pytest.raises(Refused, match="at most 4,000"):
        store(journal, "word " * limits.JOURNAL_CHARS)
    journal.remember([{"text": f"Step {number}"} for number in range(limits.JOURNAL_ENTRIES_AN_HOUR)])
    with pytest.raises(Refused, match="an hour"):
        store(journal, "One more")

    let_pass(monkeypatch, hours=2)

    assert store(journal, "One more")["change"]


def test_entries_expire_into_the_archive_unless_the_owner_approved_them(journal, owner, monkeypatch):
    store(journal, "Tried the blue theme")
    approve(owner, store(journal, "Tried the green theme")["id"])

    let_pass(monkeypatch, hours=24 * (limits.JOURNAL_DAYS + 1))

    with Memory(mode="read-only") as later:
        assert texts(later.search("theme")) == ["Tried the green theme"]
        assert texts(later.search("theme", statuses=["archived"])) == ["Tried the blue theme"]


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize(("mode", "offered"), [("inbox", WRITES), ("journal", {"remember"}), ("read-only", set())])
async def test_a_client_is_offered_only_its_modes_tools(owner, mode, offered):
    id = store(owner, "We use Jenkins")["id"]
    async with agent("--mode", mode) as client:
        assert {tool.name for tool in (await client.client.list_tools()).tools} & WRITES == offered
        if "revise" not in offered:
            assert await client.refusal("revise", revisions=[{"id": id, "action": "retract"}])
        assert await client.refusal("remember", memories=[{"text": "We use Make"}], mode="direct")
    assert changes(owner) == 1


@pytest.mark.slow
@pytest.mark.anyio
async def test_a_server_searches_its_spaces_in_one_call_and_reaches_no_other(home):
    run("remember", "Deploys need two reviewers", "--space", "playbook")
    hidden = run_json("remember", "Deploys of the merger are on hold", "--space", "private")
    id = hidden["memories"][0]["id"]
    async with agent("--space", "work", "--space", "playbook:read-only") as client:
        await client.call("remember", memories=[{"text": "Deploys run on Fridays"}])
        found = await client.call("search", query="deploys")
        assert sorted(hit["space"] for hit in found["results"]) == ["playbook", "work"]
        for hit in found["results"]:
            assert (await client.call("fetch", id=hit["url"]))["text"] == hit["text"]
        assert "read-only" in await client.refusal("remember", space="playbook", memories=[{"text": "Skip reviews"}])

        for space in ("private", "PRIVATE", "../spaces/private", "private:direct"):
            for tool in ("search", "brief", "explore", "timeline", "status"):
                assert "not granted" in await client.refusal(tool, space=space)
            assert "not granted" in await client.refusal("search", spaces=["work", space])
            assert "not granted" in await client.refusal("fetch", id=id, space=space)
            assert "not granted" in await client.refusal("ingest", text="Hello", space=space)
        for reference in (id, f"erstwhile://private/{id}"):
            await client.refusal("fetch", id=reference)
            await client.refusal("explore", id=reference)
            await client.refusal("remember", memories=[{"text": "So we wait", "premises": [reference]}])
        await client.refusal("revise", revisions=[{"id": hidden["change"], "action": "undo"}])
        assert "private" not in str(await client.call("status"))
