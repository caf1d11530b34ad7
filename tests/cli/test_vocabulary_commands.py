import re
from pathlib import Path

import pytest

from erstwhile import Refused
from tests.driving import revise, run, run_json, store

pytestmark = pytest.mark.slow_on_postgres

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "vocabularies.md"
KITCHEN = re.search(r"```toml\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]


def saved(text, encoding="utf-8"):
    Path("mine.toml").write_text(text, encoding=encoding)
    return "mine.toml"


def test_the_manuals_vocabulary_applies_from_its_change_until_its_undo(memory, owner):
    old = store(memory, "Old soup", kind="note", type="recipe", fields={"serves": "many"})
    added = run_json("vocabulary", "add", saved(KITCHEN, "utf-16"))

    stew = store(memory, "Stew", type="recipe", fields={"Course": "Main", "cook": "Ana"})
    assert memory.fetch(stew["id"])["fields"] == {"course": "main", "cook": "Ana", "serves": 4}
    with pytest.raises(Refused, match="one of starter, main, dessert"):
        store(memory, "Toast", type="recipe")
    mended = revise(memory, old["id"], "amend", fields={"serves": 2})
    revise(memory, mended["change"], "undo")

    assert "kitchen" not in run_json("vocabulary", "list", "--known-at", old["change"])["names"]
    assert "starter, main, dessert" in run("vocabulary", "show", "Recipe").stdout
    assert "change" not in run_json("vocabulary", "add", "mine.toml")

    revise(owner, added["change"], "undo")
    store(memory, "Toast", type="recipe")


def test_a_built_in_can_be_extended_but_a_fixed_field_stays_fixed(memory):
    extension = """
        types.lesson.fields.category.values = ["security"]
        types.signal.fields.context.fixed = false
        relations.works_at.one_at_a_time = false
    """
    jobs = [
        store(memory, f"Ana works at {firm}.", subject="Ana", relation="works_at", object=firm, valid_from=year)
        for firm, year in [("Acme", "2020"), ("Globex", "2022")]
    ]
    run("vocabulary", "add", saved(extension))

    for category in ("security", "api"):
        store(memory, f"A lesson on {category}.", type="lesson", fields={"category": category})
    signal = store(memory, "The build is red.", type="signal", fields={"context": "Monday."})
    with pytest.raises(Refused, match="never change"):
        revise(memory, signal["id"], "amend", fields={"context": "Tuesday."})
    assert memory.fetch(jobs[0]["id"])["status"] == "current"

    run("vocabulary", "remove", "mine")
    assert memory.fetch(jobs[0]["id"])["status"] == "past"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[types.recipe]\nhalflife = 3", "Did you mean `half_life`?"),
        ('[types.recipe.fields.course]\nvalues = ["main"]\ndefault = "soup"', "`default` must be one of main"),
        ('types = ["recipe"]', "must be a table"),
        ('name = "core"\n[types.recipe]', "core is built in"),
        ('description = "Empty."', "declares nothing"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, cause):
    done = run("vocabulary", "add", saved(text), check=False)
    assert done.returncode == 1
    assert cause in done.stderr
