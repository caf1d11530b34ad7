import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from tests.driving import DATA, needs_data, revise, run, run_json, store, texts

pytestmark = pytest.mark.slow_on_postgres

KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def bring(home, tmp_path):
    """Writes a file, from text or from records, and imports it."""

    def bring(name, content):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / name).write_text(text, encoding="utf-8")
        return run_json("import", tmp_path / name)

    return bring


def claims(memory, **filters):
    return {hit["text"]: hit for hit in memory.search(kinds=["claim"], limit=200, **filters)["results"]}


def entity(name, type, *observations):
    return {"type": "entity", "name": name, "entityType": type, "observations": observations}


GRAPH = [
    {"type": "relation", "from": "Ana", "to": "Nowhere Ltd", "relationType": "works at"},
    entity("Ana", "Person", "Drinks tea", "Keeps bees"),
    entity("Ben", "Person", "Drinks tea"),
    entity("Launch", "Event", f"The token is {KEY}"),
]


def test_the_reference_servers_graph_arrives_whole_and_redacted(bring, memory):
    report = bring("anything.json", GRAPH)

    found = claims(memory)
    assert {"Ana: Drinks tea", "Ben: Drinks tea", "Ana works at Nowhere Ltd"} < found.keys()
    assert KEY not in json.dumps(found)
    assert report["redacted"] == 1
    assert memory.fetch("Launch")["fields"]["imported_type"] == "Event"


def test_importing_again_adds_the_new_and_revives_nothing(bring, memory):
    bring("memory.jsonl", GRAPH)
    before = claims(memory)
    revise(memory, before["Ana: Keeps bees"]["id"], "retract")
    run("erase", before["Ben: Drinks tea"]["id"], "--yes")

    assert "batch" not in bring("memory.jsonl", GRAPH)
    bring("moved.jsonl", [*GRAPH, entity("Ana", "Person", "Rows")])

    assert claims(memory).keys() == before.keys() - {"Ana: Keeps bees", "Ben: Drinks tea"} | {"Ana: Rows"}


@pytest.mark.slow
@pytest.mark.usefixtures("no_pair_judge")
def test_an_import_of_several_chunks_is_undone_whole_and_can_be_made_again(bring, memory):
    many = [entity(f"Hive {number}", "object", "Has a queen") for number in range(150)]
    run("undo", bring("memory.jsonl", many)["batch"])
    assert memory.search()["results"] == []

    assert bring("memory.jsonl", many)["memories"] == 300
    assert {"Hive 0: Has a queen", "Hive 149: Has a queen"} <= {
        texts(memory.search(f"Hive {number} queen", kinds=["claim"]))[0] for number in (0, 149)
    }


def test_an_entity_of_another_type_keeps_apart_from_its_namesake(bring, memory):
    store(memory, "Mercury", type="place")
    bring("memory.jsonl", [entity("Mercury", "project", "Ships in May")])

    assert memory.fetch("Mercury")["type"] == "place"
    assert memory.fetch("Mercury (project)")["type"] == "project"


def node(id, type, name, **props):
    return {"record": "node", "id": id, "type": type, "name": name, "first_seen": None, "props": props}


def edge(start, relation, end, **more):
    return {"record": "edge", "from_id": start, "to_id": end, "relation": relation, "weight": 1.25, **more}


def test_graph_memory_keeps_its_times_and_a_later_backup_ends_an_edge(bring, memory):
    nodes = [node("ana", "Person", "Ana", embedding=[0.1] * 384), node("r", "Object", "Redis")]
    nodes += [node("d", "Decision", "Cache sessions", description="Logins were slow")]
    uses = edge("ana", "USES", "r", valid_at="2024-02-01T00:00:00Z", ingested_at="2024-03-01T10:00:00.123456789Z[UTC]")
    bring("one.jsonl", [*nodes, uses, edge("d", "DECIDED_FOR", "r", evidence="we agreed")])
    assert claims(memory)["Ana uses Redis"]["at"].startswith("2024-03-01")
    assert claims(memory)["Cache sessions: Logins were slow"]["type"] == "decision"
    assert "embedding" not in json.dumps(memory.fetch("Ana"))

    bring("two.jsonl", [*nodes, uses | {"invalid_at": "2025-01-01T00:00:00Z"}])

    assert "Ana uses Redis" in claims(memory, valid_at="2024-06")
    assert "Ana uses Redis" not in claims(memory, valid_at="2025-06")


@pytest.mark.sqlite
def test_graph_memory_says_values_and_reasons_and_ends_what_was_reversed(bring, memory):
    nodes = [
        node("p", "Preference", "Indentation style", key="indentation", value="tabs"),
        node("new", "Decision", "Use Redis", why="Logins were slow", decided_date="2024-02-01", status="active"),
        node("old", "Decision", "Use Memcached", status="superseded"),
        node("alone", "Decision", "Use files", status="superseded"),
        node("back", "Decision", "Drop the cache", status="reversed"),
        node("r", "Reasoning", "Slow logins", approach="profiling", outcome_summary="The session query"),
        node("shop", "Project", "Shop"),
    ]
    report = bring("one.jsonl", [*nodes, edge("new", "SUPERSEDES", "old"), edge("back", "DECIDED_FOR", "shop")])

    current = {text: hit for text, hit in claims(memory).items() if hit["status"] == "current"}
    assert report["memories"] == 9
    assert current.keys() == {
        "Indentation style: tabs",
        "Use Redis. Why: Logins were slow",
        "Slow logins. Approach: profiling. Outcome: The session query",
        "Use Redis supersedes Use Memcached",
    }
    assert current["Use Redis. Why: Logins were slow"]["valid_from"] == "2024-02-01"


def engram(title, supersedes="None", category="api"):
    return (
        f"---\nCategory: {category}\nTags: http, retry\nDurability: permanent\nScope: lib\nAgent: scout\n"
        f"Date: 2025-04-02\nSource: fix: Task #123\n---\n\n# {title}\n\n## Insight\n\n{title}, always.\n\n"
        f"## Application\n\n**Trigger:** A 429\n**Anti-trigger:** A 400\n\n## Supersedes\n\n{supersedes}\n"
    )


def test_an_engram_is_a_lesson_that_ends_the_one_it_supersedes(bring, memory, tmp_path):
    (tmp_path / "old.md").write_text(engram("Retry at once", category="folklore"))
    bring("new.md", engram("Back off", "docs/old.md").replace("\n", "\r\n"))

    new, old = memory.fetch("Back off"), memory.fetch("Retry at once")
    assert (new["status"], old["status"], new["by"]) == ("current", "past", "scout")
    assert new["fields"].items() >= {"source": "fix: Task #123", "scope": "framework", "trigger": "A 429"}.items()
    assert old["fields"]["imported_category"] == "folklore"


NOTE = """---
title: Coffee
type: note
permalink: drinks/coffee
modified: 2025-05-01T10:00:00Z
---
- [method] Pour slowly #brewing (for light roasts)
- Beans go stale #storage
- [x] Buy filters #shop
- [00:12] Intro
- pairs_with [[Dark Chocolate]] (after dinner)
- we also liked [[drinks/tea]]

> - [quote] Not mine

```
- [code] Not this either
```
"""


def test_basic_memory_gives_a_note_its_observations_and_its_relations(bring, memory):
    bring("coffee.md", NOTE)

    assert claims(memory).keys() == {
        "Coffee: Pour slowly (for light roasts)",
        "Coffee: Beans go stale",
        "Coffee pairs with Dark Chocolate",
        "Coffee links to tea",
    }
    assert claims(memory, tags=["storage"])["Coffee: Beans go stale"]["at"].startswith("2025-05-01")
    assert "Buy filters" in texts(memory.search(kinds=["note"]))[0]


def test_a_blog_post_with_a_permalink_stays_a_document(bring, memory):
    bring("post.md", "---\ntitle: Hi\ntype: post\nlayout: post\npermalink: /hi\n---\n- Hello #world\n")
    assert not claims(memory)


def item(id, text, **more):
    return {"id": id, "memory": text, "hash": "0", "created_at": "2024-07-20T01:30:36-07:00", "user_id": "ana", **more}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([item("1", "Is vegetarian")], indent=2),
        json.dumps({"count": 1, "next": None, "results": [item("1", "Is vegetarian", categories=["food"])]}),
        "# Export\n\n---\nid: 1\ncreated_at: 2024-07-20T08:30:36Z\ntype: \nconfidence: 0.9\nbranch: \nfiles: \n"
        "categories: food\n---\nIs vegetarian\n",
    ],
)
def test_mem0_is_known_in_each_shape(bring, memory, content):
    bring("dump.txt", content)
    assert claims(memory)["Is vegetarian"]["at"].startswith("2024-07-20T08:30")


@pytest.mark.sqlite
@pytest.mark.parametrize("expiry", [{"expirationDate": "2024-08-01"}, {"metadata": {"expiration_date": "2024-08-01"}}])
def test_mem0s_typescript_clients_keep_their_dates_users_and_expiry(bring, memory, expiry):
    trial = {"id": "1", "memory": "Is on trial", "userId": "ana", "createdAt": "2024-07-20T08:30:00.000Z"}
    bring("all.json", json.dumps({"results": [trial | expiry]}))

    then = claims(memory, valid_at="2024-07-25")["Is on trial"]
    assert (then["at"][:16], then["by"]) == ("2024-07-20T08:30", "ana")
    assert claims(memory)["Is on trial"]["status"] == "past"


def test_what_openmemory_deleted_stays_out_of_sight(home, memory, tmp_path):
    rows = [{"id": "1", "content": "Likes jazz", "state": "active", "category_ids": ["c"]}]
    rows += [{"id": "2", "content": "Likes polka", "state": "deleted"}]
    whole = {"user": {"user_id": "ana"}, "apps": [], "categories": [{"id": "c", "name": "music"}], "memories": rows}
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("memories.json", json.dumps(whole))
    run("import", tmp_path / "export.zip")

    assert list(claims(memory)) == list(claims(memory, tags=["music"])) == ["Likes jazz"]


def test_a_newer_export_revises_and_an_older_one_reverts_nothing(bring, memory):
    bring("a.json", json.dumps([item("1", "Lives in Lisbon")]))
    assert bring("b.json", json.dumps([item("1", "Lives in Porto")]))["revisions"] == 1
    bring("a.json", json.dumps([item("1", "Lives in Lisbon")]))

    assert [(text, hit["citation"][-2:]) for text, hit in claims(memory).items()] == [("Lives in Porto", "@2")]


def test_an_export_rewrites_neither_a_correction_made_here_nor_what_another_user_said(bring, memory):
    bring("a.json", json.dumps([item("1", "Has a cat"), item("2", "Runs"), item("3", "Runs", user_id="ben")]))
    revise(memory, claims(memory)["Has a cat"]["id"], "correct", text="Has two cats")
    bring("b.json", json.dumps([item("1", "Has a dog"), item("2", "Swims")]))

    assert claims(memory).keys() == {"Has two cats", "Runs", "Swims"}


@pytest.mark.parametrize(
    ("table", "columns"),
    [("history", "old_memory, new_memory, event"), ("memory_history", "previous_value, new_value, action")],
)
def test_mem0s_history_becomes_revisions(home, memory, tmp_path, table, columns):
    with closing(sqlite3.connect(tmp_path / "history.db")) as database, database:
        database.execute(f"CREATE TABLE {table} (memory_id, {columns}, created_at, updated_at)")
        rows = [
            ("1", None, "Lives in Lisbon", "ADD", "2023-01-01T00:00:00Z", None),
            ("2", None, "Smokes", "ADD", "2023-01-01T00:00:00Z", None),
            ("1", "Lives in Lisbon", "Lives in Porto", "UPDATE", "2023-01-01T00:00:00Z", "2024-01-01T00:00:00Z"),
            ("2", "Smokes", None, "DELETE", None, None),
        ]
        database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", rows)
    run("import", tmp_path / "history.db")

    ((text, hit),) = claims(memory).items()
    assert text == "Lives in Porto"
    assert memory.fetch(f"{hit['id']}@1")["text"] == "Lives in Lisbon"


@needs_data
@pytest.mark.usefixtures("no_pair_judge")
def test_the_samples_import(home, memory):
    run("import", DATA / "samples/server-memory", DATA / "samples/engrams")

    assert "cpu_package: Implements 500ms sampling interval" in texts(memory.search("sampling interval"))
    assert memory.fetch("Guide to Searching Engrams Effectively")["type"] == "lesson"
