import random

import networkx
import pytest

from erstwhile import NotFound, Refused
from erstwhile.model.replies import compact
from tests.driving import agent, revise, run, run_json, store


def edge(subject, relation, object, **more):
    return {"text": f"{subject} {relation} {object}", "subject": subject, "relation": relation, "object": object} | more


def tell(memory, *triples):
    reply = memory.remember([edge(*triple.split()) for triple in triples])
    return [stored["id"] for stored in reply["memories"]]


def titles(reply):
    return [node["title"] for node in reply["nodes"]]


def triples(reply):
    names = {node["id"]: node["title"] for node in reply["nodes"]}
    return [f"{names[found['from']]} {found['relation']} {names[found['to']]}" for found in reply["edges"]]


def id_of(memory, name):
    return memory.fetch(name)["id"]


def test_a_walk_goes_two_steps_unless_told_otherwise(memory):
    first, *_ = tell(memory, "Ana mentors Bo", "Bo mentors Cy", "Cy mentors Di", "Eve admires Ana")
    store(memory, "Ana wears size 38", subject="Ana", relation="shoe_size", value="38")

    walk = memory.explore("ana")

    assert {node["title"]: node["depth"] for node in walk["nodes"]} == {"Ana": 0, "Bo": 1, "Eve": 1, "Cy": 2}
    assert walk["edges"][0].items() >= {"citation": f"{first}@1", "text": "Ana mentors Bo", "status": "current"}.items()
    assert [(value["relation"], value["value"]) for value in walk["values"]] == [("shoe_size", "38")]
    assert "truncated" not in walk
    assert titles(memory.explore("Ana", direction="in")) == ["Ana", "Eve"]
    assert titles(memory.explore("Ana", relations=["MENTORS"], depth=10)) == ["Ana", "Bo", "Cy", "Di"]
    assert {"Ana", "Bo", "Cy"} <= set(titles(memory.explore(first, depth=1)))


def test_the_graph_is_as_of_any_time(memory):
    lisbon = memory.remember([edge("Ana", "lives_in", "Lisbon", valid_from="2020")])
    memory.remember([edge("Ana", "lives_in", "Porto", valid_from="2025-03")])

    then = memory.explore("Ana", valid_at="2023")

    assert triples(memory.explore("Ana")) == ["Ana lives_in Porto"]
    assert triples(then) == ["Ana lives_in Lisbon"]
    assert then["edges"][0].items() >= {"status": "past", "valid_from": "2020", "valid_until": "2025-03"}.items()
    assert triples(memory.explore("Ana", known_at=lisbon["change"])) == ["Ana lives_in Lisbon"]
    assert not memory.explore("Lisbon", to="Ana")["found"]
    assert memory.explore("Lisbon", to="Ana", valid_at="2023")["found"]


def test_what_was_retracted_or_undone_is_no_edge(memory):
    wrong, _ = tell(memory, "Ana mentors Bo", "Ana mentors Cy")
    revise(memory, wrong, "retract")
    revise(memory, memory.remember([edge("Ana", "mentors", "Di")])["change"], "undo")

    assert triples(memory.explore("Ana")) == ["Ana mentors Cy"]


def test_links_lead_to_what_was_said_and_inferred(memory):
    fact = store(memory, "The cache fills up every night", about=["Cache"])
    store(memory, "We need eviction", type="inference", premises=[fact["id"]])

    assert triples(memory.explore("Cache")) == [
        "The cache fills up every night about Cache",
        "We need eviction premise The cache fills up every night",
    ]
    revise(memory, fact["id"], "end")
    assert titles(memory.explore("Cache")) == ["Cache"]


def test_merged_entities_are_one_node_until_unmerged(memory):
    tell(memory, "Robert mentors Ana", "Cy mentors Bobby", "Bobby resembles Robert")
    robert, bobby = id_of(memory, "Robert"), id_of(memory, "Bobby")
    merge = revise(memory, robert, "merge", others=[bobby])

    assert triples(memory.explore(bobby)) == ["Robert mentors Ana", "Cy mentors Robert"]
    assert memory.explore("Cy", to="Ana")["length"] == 2
    revise(memory, merge["change"], "undo")
    assert memory.explore("Cy", to="Ana")["length"] == 3


def test_worlds_stay_apart(memory):
    memory.remember([edge("Ana", "mentors", "Bo"), edge("Ana", "rides", "Dragon", world="novel")])
    fictional = memory.explore("Ana", worlds=["novel"])

    assert titles(memory.explore("Ana")) == ["Ana", "Bo"]
    assert titles(fictional) == titles(memory.explore(fictional["nodes"][0]["id"])) == ["Ana", "Dragon"]
    assert titles(memory.explore("Dragon", worlds=["real", "novel"])) == ["Dragon", "Ana"]
    assert [community["hubs"] for community in memory.explore(view="communities")["communities"]] == [["Ana", "Bo"]]


@pytest.mark.slow
@pytest.mark.parametrize("direction", ["both", "out"])
def test_a_path_is_as_short_as_any(memory, direction, engine):
    chance = random.Random(7)
    pairs = {tuple(f"n{n}" for n in chance.sample(range(24), 2)) for _ in range(36)}
    tell(memory, *(f"{a} feeds {b}" for a, b in sorted(pairs)))
    known = networkx.DiGraph(sorted(pairs)) if direction == "out" else networkx.Graph(sorted(pairs))

    # The search is the same code on either engine, so the slower one needs only to show that it gives the edges.
    for start in list(known)[: 8 if engine == "sqlite" else 2]:
        lengths = networkx.single_source_shortest_path_length(known, start, cutoff=4)
        for end in known:
            path = memory.explore(start, to=end, direction=direction, depth=4)
            assert path.get("length") == lengths.get(end)
            if path["found"]:
                assert networkx.is_path(known, titles(path))
                assert (titles(path)[0], titles(path)[-1]) == (start, end)
            else:
                assert path["note"] == "No path of length 4 or less joins them."


@pytest.mark.slow
@pytest.mark.slow_on_postgres
def test_a_hub_neither_floods_the_reply_nor_blocks_a_path(memory):
    tell(memory, "Hub hires Ana", "Early admires Hub", "Zed mentors Early")
    crowd = ["Hub", *(f"Fan {n}" for n in range(79))]
    memory.remember([{"kind": "note", "text": f"Guest list {n}", "about": crowd} for n in range(70)])

    walk = memory.explore("Hub", limit=10)

    assert (len(walk["nodes"]), len(walk["edges"])) == (10, 9)
    assert walk["truncated"]
    assert "Ana" in titles(walk)
    assert titles(memory.explore("Hub", to="Zed")) == ["Hub", "Early", "Zed"]
    assert memory.explore(view="communities")["truncated"]


@pytest.mark.slow
@pytest.mark.parametrize("max_chars", [200, 500, 1500, 4000])
@pytest.mark.parametrize("view", ["walk", "tree", "communities", "frame"])
@pytest.mark.slow_on_postgres
def test_a_small_budget_is_kept_and_leaves_no_loose_edge(memory, view, max_chars):
    tell(memory, *(f"Plan contains {'step' * 20}{n}" for n in range(40)))

    reply = memory.explore("Plan", view=view, max_chars=max_chars)

    assert len(compact(reply)) <= max_chars
    assert reply["truncated"]
    if "edges" in reply:
        assert len(triples(reply)) == max(len(reply["nodes"]) - 1, 0)


def test_a_tree_keeps_the_order_of_parts_and_survives_cycles(memory):
    memory.remember([edge("Launch", "contains", part, fields={"order": n}) for part, n in [("Ship", 10), ("Build", 2)]])
    tell(memory, "Compile part_of Build", "Link part_of Build", "Ship uses Docker")
    tell(memory, "Egg subtopic_of Hen", "Hen subtopic_of Egg", "Yolk subtopic_of Egg")

    tree = memory.explore("Launch", view="tree")

    assert titles(tree) == ["Launch", "Build", "Ship", "Compile", "Link"]
    assert tree["nodes"][3]["parent"] == id_of(memory, "Build")
    assert titles(memory.explore(view="tree")) == ["Launch", "Egg"]
    assert titles(memory.explore("Hen", view="tree")) == ["Hen", "Egg", "Yolk"]
    assert titles(memory.explore("Ship", view="tree", relations=["uses"])) == ["Ship", "Docker"]
    assert titles(memory.explore("Link", view="tree", relations=["part_of"], direction="out")) == ["Link", "Build"]


def test_communities_are_named_by_their_hubs(memory):
    tell(memory, *(f"{name} plays_for Band" for name in ["Ana", "Bo", "Cy", "Di"]), "Ana mentors Bo", "Di mentors Xi")
    tell(memory, *(f"{name} rows_for Crew" for name in ["Xi", "Yo", "Zed"]), "Xi mentors Yo", "Yo mentors Zed")
    store(memory, kind="entity", title="Hermit")

    found = memory.explore(view="communities")["communities"]

    assert [(community["hubs"][0], community["size"]) for community in found] == [("Band", 5), ("Crew", 4)]
    assert set(titles(memory.explore("Zed", view="communities"))) == {"Crew", "Xi", "Yo", "Zed"}
    assert titles(memory.explore("Hermit", view="communities")) == ["Hermit"]


def declare_intent(memory):
    def entity(title, type, **fields):
        return {"kind": "entity", "type": type, "title": title, "text": f"About {title}", "fields": fields}

    memory.remember(
        [
            entity("Ana", "agent", agent_type="person"),
            entity("Readers", "agent", agent_type="team"),
            entity("Editor", "role"),
            entity("Clarity first", "constraint", constraint_type="priority"),
            entity("Weekly review", "constraint", constraint_type="mechanics"),
            entity("Reviews slip", "discrepancy", altitude="mechanics"),
            edge("Ana", "fills", "Editor"),
            edge("Editor", "purpose", "Readers", fields={"purpose_type": "enable"}, valid_from="2024"),
            edge("Clarity first", "governs", "Editor"),
            edge("Weekly review", "governs", "Ana"),
            edge("Reviews slip", "flagged_at", "Weekly review"),
        ]
    )
    for text, target in [("Two reviews were skipped", "Editor"), ("Readers like the new font", "Readers")]:
        signal = store(memory, text, kind="source", type="signal")["id"]
        memory.remember([edge(signal, "signals", target), edge(signal, "observed_by", "Ana")])


def test_a_frame_names_its_empty_layers(memory):
    declare_intent(memory)

    frame = memory.explore("Ana", view="frame")

    layers = {layer: [entry["title"] for entry in entries] for layer, entries in frame["layers"].items()}
    assert layers == {"purpose": ["Readers"], "priorities": ["Clarity first"], "mechanics": ["Weekly review"]}
    assert frame["empty"] == ["understanding", "approaches", "composition"]
    assert frame["layers"]["purpose"][0]["via"] == "Editor"
    assert frame["layers"]["purpose"][0]["fields"]["purpose_type"] == "enable"
    assert [signal["title"] for signal in frame["signals"]] == ["Two reviews were skipped"]
    assert [gap["title"] for gap in frame["discrepancies"]] == ["Reviews slip"]
    assert "purpose" in memory.explore("Ana", view="frame", valid_at="2020")["empty"]


def test_a_crowd_of_other_edges_hides_no_signal(memory, monkeypatch):
    declare_intent(memory)
    tell(memory, *(f"Fan{n} admires Ana" for n in range(60)), *(f"Fan{n} admires Editor" for n in range(30)))
    monkeypatch.setattr("erstwhile.recall.explore._SORTED_WORK", 40)

    frame = memory.explore("Ana", view="frame")

    assert [len(frame[part]) for part in ("signals", "discrepancies")] == [1, 1]
    assert "truncated" not in frame


def test_an_incomplete_request_says_what_is_missing(memory):
    tell(memory, "Ana mentors Bo")

    with pytest.raises(Refused, match="needs `id`"):
        memory.explore()
    with pytest.raises(Refused, match="both ends"):
        memory.explore("Ana", view="path")
    with pytest.raises(Refused, match="other end of a path"):
        memory.explore("Ana", view="tree", to="Bo")
    with pytest.raises(NotFound, match="Nobody"):
        memory.explore("Ana", to="Nobody")


def test_the_command_shows_each_view(memory):
    declare_intent(memory)
    tell(memory, "Intro part_of Book", "Hook part_of Intro", "Index part_of Book")

    tree = run("explore", "Book", "--view", "tree").stdout.splitlines()

    assert [row.split("  thing")[0] for row in tree] == ["Book", "  Intro", "    Hook", "  Index"]
    assert "Ana -fills-> Editor" in run("explore", "Ana").stdout
    assert "No path" in run("explore", "Ana", "--to", "Book").stdout
    assert "Approaches  empty" in run("explore", "Ana", "--view", "frame").stdout
    assert "4 records" in run("explore", "--view", "communities").stdout
    assert run_json("explore", "--view", "communities") == memory.explore(view="communities")


@pytest.mark.slow
@pytest.mark.anyio
async def test_an_agent_finds_a_path():
    async with agent() as claude:
        await claude.call("remember", memories=[edge("Ana", "mentors", "Bo"), edge("Cy", "mentors", "Bo")])

        path = await claude.call("explore", id="Ana", to="Cy")

        assert triples(path) == ["Ana mentors Bo", "Cy mentors Bo"]
        assert "depth" in await claude.refusal("explore", id="Ana", depth=11)
