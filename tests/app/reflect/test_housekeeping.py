import re
import shlex
import time
from pathlib import Path

import pytest

from erstwhile import Memory
from erstwhile.app.reflect import checks  # noqa: F401 - it fills CHECKS
from erstwhile.app.reflect.findings import CHECKS
from tests.driving import bytes_of, run, run_json, store, texts

BAKING = [
    "Sourdough bread needs a long proof.",
    "Bake the bread loaf in a hot oven.",
    "Rye flour makes a dense bread.",
    "Knead the bread dough for ten minutes.",
]
CYCLING = [
    "Oil the bicycle chain monthly.",
    "The bicycle tyres take six bar.",
    "The bicycle's brake pads are worn.",
    "A bicycle saddle should be level.",
]


def found(memory, check):
    return memory.reflect(checks=[check])["findings"]


def subjects(memory, check):
    return {hit["text"] for finding in found(memory, check) for hit in finding["subjects"]}


def answer(memory, finding, verdict, **more):
    return memory.resolve([{"id": finding["id"], "verdict": verdict, **more}])


@pytest.fixture
def wait(monkeypatch):
    def wait(days):
        then = time.time_ns() + days * 86_400 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda: then)

    return wait


def configure(home, text):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f"[reflect]\n{text}\n")


def test_old_records_that_nobody_asks_for_fade_unless_something_spares_them(memory, wait):
    store(memory, "The shed key is green.")
    asked = store(memory, "The gate opens inwards.")
    store(memory, "Ana is allergic to nuts.", pinned=True)
    store(memory, "The lease runs for ten years.", importance=0.9)
    premise = store(memory, "The roof leaks.")
    store(memory, "The attic is damp.", type="inference", premises=[premise["id"]], pinned=True)
    memory.fetch(asked["id"])
    assert not found(memory, "faded")

    wait(100)
    (finding,) = found(memory, "faded")
    assert subjects(memory, "faded") == {"The shed key is green."}
    answer(memory, finding, "archive")
    assert texts(memory.search(statuses=["archived"])) == ["The shed key is green."]
    assert not found(memory, "faded")

    wait(400)
    answer(memory, *found(memory, "faded"), "keep")
    assert not found(memory, "faded")


@pytest.mark.parametrize(("mode", "left"), [("direct", set()), ("read-only", {"The shed key is green."})])
def test_a_search_spares_a_record_unless_its_session_is_read_only(memory, wait, mode, left):
    store(memory, "The shed key is green.")
    wait(100)
    with Memory(mode=mode) as reader:
        assert texts(reader.search("shed key"))

    assert subjects(memory, "faded") == left


def test_orphans_and_meaningless_names(memory, wait):
    store(memory, kind="entity", title="Larch")
    store(memory, "It uses Redis.", subject="It", relation="uses", object="Redis")
    store(memory, "IT uses Linux.", subject="IT", relation="uses", object="Linux", world="office")
    assert not found(memory, "orphans")

    answer(memory, *found(memory, "meaningless_names"), "rename", text="Billing")
    wait(8)

    assert memory.fetch("Billing")["title"] == "Billing"
    assert not found(memory, "meaningless_names")
    assert subjects(memory, "orphans") == {"Larch"}
    answer(memory, *found(memory, "orphans"), "archive")
    assert not found(memory, "orphans")


def test_close_topics_are_grouped(memory):
    for title in ("Bread baking", "Cake baking", "Tax law"):
        store(memory, type="topic", title=title)
    assert subjects(memory, "topics_to_group") == {"Bread baking", "Cake baking"}

    answer(memory, *found(memory, "topics_to_group"), "group", text="Baking")

    assert set(texts(memory.search(kinds=["claim"]))) == {
        f"{x} baking is a subtopic of Baking." for x in ("Bread", "Cake")
    }
    assert not found(memory, "topics_to_group")


def test_a_topic_with_two_subjects_is_split(memory):
    store(memory, type="topic", title="Hobbies")
    more = ["Let the bread cool.", "Wheat bread rises well.", "Salt slows the dough.", "Steam gives bread a crust."]
    memory.remember([{"text": text, "about": ["Hobbies"]} for text in BAKING + more])
    assert not found(memory, "topics_to_split")
    memory.remember([{"text": text, "about": ["Hobbies"]} for text in CYCLING])

    answer(memory, *found(memory, "topics_to_split"), "split", text="Baking; Cycling")

    assert {link["text"] for link in memory.fetch("Cycling")["links"] if link["kind"] == "about"} == set(CYCLING)
    assert not found(memory, "topics_to_split")


def ask(memory, *queries):
    for query in queries * 3:
        memory.search(query)


def test_no_query_is_kept_by_default(memory):
    ask(memory, "wifi network name")

    assert not found(memory, "gaps")


def test_questions_often_missed_are_gaps_for_a_while(home, wait):
    configure(home, "query_log = true")
    with Memory() as memory:
        store(memory, "The shed key is green.")
        ask(memory, "wifi network name", "dentist phone", "shed key", "boiler service date")
        gaps = {finding["query"]: finding for finding in found(memory, "gaps")}
        assert set(gaps) == {"wifi network name", "dentist phone", "boiler service date"}

        answer(memory, gaps["wifi network name"], "answer", text="The wifi network's name is Heron.")
        answer(memory, gaps["dentist phone"], "dismiss")
        assert [finding["query"] for finding in found(memory, "gaps")] == ["boiler service date"]
        wait(15)
        assert not found(memory, "gaps")


def test_the_query_log_holds_no_secret_and_erasing_empties_it(home):
    configure(home, "query_log = true")
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    with Memory() as memory:
        key = store(memory, "The shed key is green.")
        ask(memory, f"whose token is {token}")
        (gap,) = found(memory, "gaps")
        assert token not in gap["query"]
        ask(memory, "dentist phone")

        run("erase", key["id"], "--yes")

        assert not found(memory, "gaps")
    assert not any(b"whose token" in bytes_of(path) for path in home.rglob("*") if path.is_file())


def suggestions(memory, *texts):
    return ["suggestion" in store(memory, text) for text in texts]


def test_reflecting_is_suggested_once_and_again_after_a_reflect(home):
    configure(home, "suggest_after = 2")
    with Memory() as memory:
        assert suggestions(memory, *BAKING) == [False, True, False, False]
        memory.reflect()
    with Memory() as memory:
        assert suggestions(memory, *CYCLING) == [False, True, False, False]


def test_an_agent_that_cannot_resolve_gets_no_suggestion(home):
    configure(home, "suggest_after = 1")
    with Memory(mode="journal") as memory:
        assert suggestions(memory, *BAKING[:2]) == [False, False]


def test_the_command_line_shows_a_command_that_answers_the_finding(memory):
    store(memory, "Thing uses Redis.", subject="Thing", relation="uses", object="Redis")

    (command,) = re.findall(r"erstwhile (resolve .*)", run("reflect", "--checks", "meaningless_names").stdout)
    run(*shlex.split(command), "--text", "Billing")

    assert run_json("reflect", "--checks", "meaningless_names")["findings"] == []
    assert memory.fetch("Billing")["title"] == "Billing"


def test_the_manual_lists_every_check_with_its_verdicts():
    manual = (Path(__file__).parents[3] / "docs" / "reference" / "checks.md").read_text(encoding="utf-8")
    rows = re.findall(
        r"^\| `(\w+)` \|.*\|(.*)\|$", manual.split("## The memory's checks")[1].split("\n## ")[0], re.MULTILINE
    )

    listed = {name: set(re.findall(r"`(\w+)`", verdicts)) for name, verdicts in rows}
    assert listed == {name: set(check.remedies) for name, check in CHECKS.items()}
