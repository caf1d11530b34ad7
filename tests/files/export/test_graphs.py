import re

import networkx

from tests.driving import revise, run, store
from tests.writing.reviewing import lives_in


def graph():
    run("export", "out.graphml")
    return networkx.read_graphml("out.graphml", force_multigraph=True)


def knows(one, other):
    return {"text": f"{one} knows {other}", "subject": one, "relation": "knows", "object": other}


def edges(found):
    name = networkx.get_node_attributes(found, "label")
    return {(name[source], data["relation"], name[target]): data for source, target, data in found.edges(data=True)}


def test_edges_carry_their_time_follow_merges_and_leave_out_the_retracted(memory):
    for city, year in [("Lisbon", "2020"), ("Faro", "2022"), ("Lisbon", "2024")]:
        store(memory, **lives_in(city, valid_from=year))
    store(memory, **knows("A. Silva", "Rui"), confidence=0.5)
    store(memory, **knows("A. Silva", "Ana"))
    revise(memory, "Ana", "merge", others=["A. Silva"])
    revise(memory, store(memory, **knows("Ana", "Rui's cat"))["id"], "retract")
    store(memory, **knows("Ana", "Nobody"))
    revise(memory, "Nobody", "retract")

    found = edges(whole := graph())
    assert set(found) == {("Ana", "lives_in", "Lisbon"), ("Ana", "lives_in", "Faro"), ("Ana", "knows", "Rui")}
    faro = found["Ana", "lives_in", "Faro"]
    assert (faro["status"], faro["valid_from"], faro["valid_until"]) == ("past", "2022", "2024")
    assert faro["labels"] == "unreviewed"
    assert found["Ana", "lives_in", "Lisbon"]["periods"] == "2020/2022, 2024/.."
    assert found["Ana", "knows", "Rui"]["confidence"] == 0.5
    assert {label for _, label in whole.nodes(data="label")} == {"Ana", "Lisbon", "Faro", "Rui", "Rui's cat"}


def test_sentences_values_and_premises_are_part_of_the_graph(memory):
    home = store(memory, **lives_in("Porto"))
    store(memory, "Ana is 31", subject="Ana", relation="age", value="31")
    store(memory, "She likes rain", premises=[home["id"]], about=["Rain"])

    assert set(edges(graph())) == {
        ("Ana", "lives_in", "Porto"),
        ("Ana", "age", "Ana is 31"),
        ("She likes rain", "about", "Rain"),
        ("She likes rain", "premise", "Ana lives in Porto"),
        ("Ana lives in Porto", "about", "Ana"),
        ("Ana lives in Porto", "about", "Porto"),
    }


def test_any_text_stays_text_in_graphml(memory):
    note = store(memory, "</data> & ]]> \x1b[0m \uffff 東京 🙂\n\tend", kind="note", title="<b>")
    assert graph().nodes[note["id"]]["text"] == "</data> & ]]> \ufffd[0m \ufffd 東京 🙂\n\tend"


def test_any_text_stays_text_in_cypher(memory):
    store(memory, "it's \\u0027;\nC:\\ \x1b.", subject="O'Neil", relation="a`b\\u0060", object="Rui")
    statements = run("export", "-", "--format", "cypher").stdout.splitlines()

    assert [statement.split()[0] for statement in statements] == ["CREATE", "MERGE", "MERGE", "MATCH"]
    assert "label: 'O\\'Neil'" in statements[1]
    assert "MERGE (a)-[r:`A_B_U0060` {id: " in statements[3]
    assert "text: 'it\\'s \\\\u0027;\\nC:\\\\ \\u001B.'" in statements[3]
    for statement in statements:
        assert re.sub(r"'(?:[^'\\]|\\.)*'|`[^`]*`", "", statement).count(";") == 1
