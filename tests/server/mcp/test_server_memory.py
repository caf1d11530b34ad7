"""The reference memory server's nine tools."""

import json
from functools import partial

import pytest

from erstwhile import Memory
from erstwhile.app.tools import SERVER_MEMORY_TOOLS, offered
from erstwhile.model.errors import Refused
from tests.driving import agent, revise, run, store

pytestmark = pytest.mark.sqlite

KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
EMPTY = {"entities": [], "relations": []}


def entity(name, type="person", *observations):
    return {"name": name, "entityType": type, "observations": list(observations)}


def relation(start, type, end):
    return {"from": start, "to": end, "relationType": type}


ENTITIES = [
    entity("Ana", "Person", "Likes tea", "likes tea.", " Likes  tea", "Ana works at Acme"),
    entity("ana", "Event", "Likes tea"),
    entity("a1bcdefghjkm", "signal"),
]
RELATIONS = [
    relation("Ana", "works at", "Acme"),
    relation("Ana", "WORKS_AT", "Acme"),
    relation("Ana", "works at", "Globex"),
    relation("ANA", "outcome_of", "ana"),
]


def call_on(memory, tool, **arguments):
    return memory.call(tool, arguments, offered=SERVER_MEMORY_TOOLS)


@pytest.fixture(autouse=True)
def _without_a_model(home, monkeypatch, keywords_only):
    for name, value in keywords_only.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def call(memory):
    return partial(call_on, memory)


@pytest.fixture
def filled(call):
    call("create_entities", entities=ENTITIES)
    call("create_relations", relations=RELATIONS)


def test_spelling_and_order_are_kept_and_nothing_is_added_twice(call, filled):
    assert call("create_entities", entities=ENTITIES) == {"entities": []}
    assert call("create_relations", relations=RELATIONS) == {"relations": []}
    assert call("read_graph") == {"entities": ENTITIES, "relations": RELATIONS}
    assert call("search_nodes", query="EVEN") == {"entities": [ENTITIES[1]], "relations": [RELATIONS[3]]}
    assert call("open_nodes", names=["Acme", "ANA"]) == EMPTY


def test_an_imported_graph_reads_as_it_was_and_can_be_changed(call, tmp_path):
    lines = [{"type": "entity"} | item for item in ENTITIES] + [{"type": "relation"} | item for item in RELATIONS]
    (tmp_path / "memory.json").write_text("\n".join(map(json.dumps, lines)))
    run("import", tmp_path / "memory.json")
    assert call("read_graph") == {"entities": ENTITIES, "relations": RELATIONS}

    assert call("delete_entities", entityNames=["Ana"])["success"]
    assert call("read_graph") == {"entities": ENTITIES[1:], "relations": RELATIONS[3:]}


def test_a_relations_end_is_not_taken_for_an_entity_of_a_like_name(call):
    call("create_relations", relations=RELATIONS)
    call("create_entities", entities=[entity(" Ana"), entity("ANA (2)")])
    call("delete_entities", entityNames=[" Ana", "ANA (2)"])

    assert call("read_graph") == {"entities": [], "relations": RELATIONS}


def test_a_deletion_can_be_undone(call, filled, memory):
    deleted = call("delete_entities", entityNames=["Ana"])
    revise(memory, deleted["change"], "undo")

    assert call("read_graph") == {"entities": ENTITIES, "relations": RELATIONS}


def test_what_is_added_again_comes_last_in_its_new_spelling(call):
    call("create_entities", entities=[entity("Ana", "person", "likes Tea", "Rows")])
    call("delete_observations", deletions=[{"entityName": "Ana", "observations": ["likes Tea"]}])
    call("add_observations", observations=[{"entityName": "Ana", "contents": ["Likes tea", "Rows"]}])

    assert call("read_graph")["entities"] == [entity("Ana", "person", "Rows", "Likes tea")]


def test_the_twelve_tools_current_claims_show(call, memory):
    call("create_entities", entities=[entity("Ana", "person", " Rows")])
    call("create_relations", relations=[relation("Ana", "lives in", "Porto")])
    (rows,) = memory.search(kinds=["claim"], query="Rows", limit=1)["results"]
    revise(memory, rows["id"], "correct", text="Ana: Sails")
    store(memory, "Ana lives in Faro", subject="Ana", relation="lives_in", object="Faro")
    store(memory, "Deploys are on Fridays", project="tides")
    store(memory, "Dragons fly", world="tale")

    assert call("read_graph") == {
        "entities": [
            entity("Ana", "person", "Sails"),
            entity("Faro", "thing"),
            entity("tides", "project", "Deploys are on Fridays"),
        ],
        "relations": [relation("Ana", "lives_in", "Faro")],
    }


def test_a_claim_about_two_entities_stays_with_the_other(call, memory):
    store(memory, "They share a boat", about=["Ana", "Ben"])
    call("delete_entities", entityNames=["Ana"])

    assert call("read_graph")["entities"] == [entity("Ben", "thing", "They share a boat")]


def test_what_is_the_owners_waits_for_them(call, owner):
    store(owner, "Rows", about=["Ana"])
    reply = call("delete_observations", deletions=[{"entityName": "Ana", "observations": ["Rows"]}])

    assert not reply["success"]
    assert call("read_graph")["entities"] == [entity("Ana", "thing", "Rows")]


def test_modes_and_routes_hold(call, home, tmp_path):
    assert offered(["read-only", "journal"], "server-memory") == ["read_graph", "search_nodes", "open_nodes"]
    with Memory(mode="inbox") as waiting:
        assert "waits for the owner" in call_on(waiting, "create_entities", entities=ENTITIES)["note"]
    with Memory(mode="read-only") as reading, pytest.raises(Refused, match="read-only"):
        call_on(reading, "create_entities", entities=ENTITIES)
    (home / "config.toml").write_text('[[routes]]\nproject = "secret"\nspace = "ignore"\n')
    with Memory(project="secret") as ignored, pytest.raises(Refused, match="routes"):
        call_on(ignored, "create_entities", entities=ENTITIES)

    assert call("read_graph") == EMPTY


def test_secrets_and_private_text_are_not_kept(call):
    with pytest.raises(Refused, match="credential"):
        call("create_entities", entities=[entity("Ben"), entity("Ana", "person", f"Her token is {KEY}")])
    call("create_entities", entities=[entity("Ana", "person", "Rows<private> badly</private>")])

    assert call("read_graph")["entities"] == [entity("Ana", "person", "Rows")]


@pytest.mark.slow
@pytest.mark.anyio
async def test_a_client_gets_the_reference_servers_replies_and_errors():
    async with agent("--tools", "server-memory") as served:
        client = served.client
        assert [tool.name for tool in (await client.list_tools()).tools] == list(SERVER_MEMORY_TOOLS)
        created = await client.call_tool("create_entities", {"entities": ENTITIES})
        missing = await client.call_tool("add_observations", {"observations": [{"entityName": "Bo", "contents": []}]})
        deleted = await client.call_tool("delete_entities", {"entityNames": ["ana", "Bo"]})
        graph = await client.read_resource("memory://knowledge-graph")

    assert created.structured_content == {"entities": ENTITIES}
    assert created.content[0].text == json.dumps(ENTITIES, indent=2)
    assert (missing.is_error, missing.content[0].text) == (True, "Entity with name Bo not found")
    assert deleted.structured_content == {"success": True, "message": "Entities deleted successfully"}
    assert json.loads(graph.contents[0].text)["entities"] == [ENTITIES[0], ENTITIES[2]]
