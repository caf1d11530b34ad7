import shutil
import signal
import subprocess
import sys

import pytest

from tests.driving import revise, store
from tests.files.vault.pages import Pages

pytestmark = pytest.mark.slow_on_postgres

ANA, PLAN = "Entities/Ana.md", "Notes/Plan.md"


@pytest.fixture
def vault(home, tmp_path):
    with Pages(home, tmp_path / "Notes") as pages:
        yield pages


@pytest.fixture
def tea(vault):
    id = store(vault.agent, "Ana drinks tea.", about=["Ana"])["id"]
    vault.sync()
    return id


@pytest.fixture
def plan(vault):
    id = store(vault.agent, "First.\n\n![x](http://example.invalid/x)\n\nLast.", kind="note", title="Plan")["id"]
    vault.sync()
    return id


def test_lines_are_corrected_added_ended_and_removed(vault, tea):
    home = store(vault.agent, "Ana lives in Faro.", subject="Ana", relation="lives_in", object="Faro")["id"]
    cats, chess = (store(vault.agent, text, about=["Ana"])["id"] for text in ("Ana has cats.", "Ana plays chess."))
    vault.sync()
    over = vault.line(ANA, "chess")
    vault.edit(ANA, "in Faro.", "in Braga.")
    vault.edit(ANA, vault.line(ANA, "cats"), "")
    vault.edit(ANA, over, "")
    vault.write(ANA, vault.read(ANA) + f"- Ana works with [[Bo]].\n## Past\n{over}")

    assert "problems" not in vault.sync()

    corrected = vault.owner.fetch(home)
    assert (corrected["text"], corrected["citation"]) == ("Ana lives in Braga.", f"{home}@2")
    assert "labels" not in corrected
    assert [vault.owner.fetch(id)["status"] for id in (tea, cats, chess)] == ["current", "retracted", "past"]
    assert "Braga" in vault.shown(ANA)
    assert "- Ana works with Bo. · *personal* · [[Ana]] ^" in vault.read("Entities/Bo.md")


@pytest.mark.parametrize("syncs_between", [False, True])
def test_a_line_that_moves_to_another_page_is_not_retracted(vault, tea, syncs_between):
    store(vault.agent, kind="entity", title="Bo")
    vault.sync()
    line = vault.line(ANA, "tea")
    vault.edit(ANA, line, "")
    if syncs_between:
        vault.sync()
    vault.edit("Entities/Bo.md", "## Current\n", f"## Current\n{line}")
    vault.sync()

    assert vault.owner.fetch(tea)["status"] == "current"
    assert tea in vault.shown("Entities/Bo.md")


def test_an_old_buffer_retracts_nothing_newer_however_often_it_is_saved(vault, tea):
    buffer = vault.read(ANA) + "- Ana rows.\n"
    store(vault.agent, "Ana sings.", about=["Ana"])
    vault.sync()
    vault.write(ANA, buffer)
    vault.sync()
    position = vault.position()
    vault.write(ANA, buffer)
    vault.sync()

    assert vault.claims() == ["Ana drinks tea.", "Ana rows.", "Ana sings."]
    assert vault.position() == position
    assert "sings" in vault.read(ANA)


def test_checking_out_an_older_folder_takes_nothing_back(vault, tea, plan, tmp_path):
    shutil.copytree(vault.folder, tmp_path / "old")
    store(vault.agent, "Later.", kind="note", title="Newer")
    revise(vault.agent, tea, "correct", text="Ana drinks coffee.")
    revise(vault.agent, plan, "amend", title="Scheme")
    vault.sync()
    position, names = vault.position(), vault.names()
    shutil.rmtree(vault.folder)
    shutil.copytree(tmp_path / "old", vault.folder)
    vault.sync()

    assert (vault.position(), vault.names()) == (position, names)
    assert "coffee" in vault.read(ANA)


def test_a_file_is_renamed_deleted_and_brought_back(vault, tea, plan):
    (vault.folder / PLAN).rename(vault.folder / "Roadmap.md")
    vault.sync()
    assert vault.owner.fetch(plan)["title"] == "Roadmap"
    binned = vault.read("Roadmap.md")

    (vault.folder / "Roadmap.md").unlink()
    vault.sync()
    assert (vault.owner.fetch(plan)["status"], vault.names()) == ("archived", [ANA])

    vault.write("Roadmap.md", binned)
    vault.sync()
    assert vault.owner.fetch(plan)["status"] == "current"


def test_a_new_file_becomes_a_note_and_keeps_its_embeds(vault, tea):
    vault.write("Idea.md", "---\ntags: [boats]\nid: 17\n---\nBuild a boat.\n\n![[hull.png]]\n")
    vault.sync()

    note = vault.owner.fetch("Idea")
    assert (note["text"], note["tags"], note["by"]) == ("Build a boat.\n\n![[hull.png]]", ["boats"], "ana")
    assert f"id: {note['id']}\nformer_id: 17\n" in vault.read("Idea.md")
    assert "\n![[hull.png]]\n" in vault.read("Idea.md")


def test_over_twenty_removals_become_a_proposal(vault):
    vault.agent.remember([{"text": f"Ana owns boat {number}.", "about": ["Ana"]} for number in range(21)])
    vault.sync()
    vault.write(ANA, "".join(line for line in vault.read(ANA).splitlines(True) if "owns" not in line))

    (proposal,) = vault.sync()["proposals"]
    assert len(vault.claims()) == vault.shown(ANA).count("owns") == 21
    vault.reviewer.decide("accept", [proposal])
    assert vault.claims() == []


def test_an_edit_on_both_sides_keeps_both(vault, tea, plan):
    vault.edit(ANA, "tea.", "mate.")
    vault.edit(PLAN, "Last.", "Mine.")
    revise(vault.agent, tea, "correct", text="Ana drinks coffee.")
    revise(vault.agent, plan, "correct", text="Start.\n\n![x](http://example.invalid/x)\n\nTheirs.")

    assert "both" in vault.sync()["warning"]
    assert vault.claims() == ["Ana drinks coffee.", "Ana drinks mate."]
    assert vault.owner.fetch(plan)["text"] == "Start.\n\n![x](http://example.invalid/x)\n\nTheirs.\nMine."
    assert "![x]" not in vault.read(PLAN)


def test_a_lessons_sections_and_properties_are_its_fields(vault):
    id = store(vault.agent, "Freeze it.", type="lesson", title="Clocks", fields={"category": "api"})["id"]
    vault.sync()
    (name,) = vault.names()
    vault.edit(name, "Category: api", "Category: testing")
    vault.edit(name, "**Trigger:**", "**Trigger:** A test flakes.")
    vault.sync()

    lesson = vault.owner.fetch(id)
    assert (lesson["text"], lesson["fields"]) == ("Freeze it.", {"category": "testing", "trigger": "A test flakes."})


def test_a_refused_edit_is_reported_and_not_overwritten(vault, tea):
    vault.write(ANA, edited := vault.read(ANA) + f"- Her token is ghp_{'a1B2c3D4e5F6' * 3}.\n")
    store(vault.agent, "Ana sings.", about=["Ana"])

    for _ in range(2):
        assert "credential" in vault.sync()["problems"][0]["problem"]
    assert vault.read(ANA) == edited
    vault.edit(ANA, vault.line(ANA, "ghp_"), "")
    assert "problems" not in vault.sync()
    assert "sings" in vault.read(ANA)


def test_conflict_copies_and_merge_markers_are_reported_and_not_applied(vault, tea):
    line, position = vault.line(ANA, "tea"), vault.position()
    vault.write("Entities/Ana (conflicted copy 2026).md", vault.read(ANA).replace("tea", "gin"))
    vault.write("Entities/Ana 2.md", vault.read(ANA).replace("tea", "rum"))
    vault.edit(ANA, line, f"<<<<<<< HEAD\n{line}=======\n- Ana rows.\n>>>>>>> other\n")

    assert len(vault.sync()["problems"]) == 3
    assert vault.position() == position


def test_the_owners_properties_comments_and_line_endings_stay(vault, plan):
    vault.edit(PLAN, "type: note\n", "# mine\nstatus: 'draft'  # for now\ntype: note\n")
    vault.write(PLAN, vault.read(PLAN).replace("\n", "\r\n"))
    revise(vault.agent, plan, "correct", text="New.")
    vault.sync()

    assert "# mine\r\nstatus: 'draft'  # for now\r\n" in vault.read(PLAN)
    assert "\r\nNew.\r\n" in vault.read(PLAN)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_sync_that_is_killed_while_it_writes_applies_an_edit_once(vault, tea, moment):
    vault.write(ANA, vault.read(ANA).replace("tea.", "mate.") + "- Ana rows.\n")
    position = vault.position()
    script = f"""
import os, pathlib, runpy
replace = pathlib.Path.replace
def dying(self, target):
    if target.name != "Ana.md" or {moment == "after"}:
        replace(self, target)
    if target.name == "Ana.md":
        os.kill(os.getpid(), 9)
pathlib.Path.replace = dying
runpy.run_module("erstwhile", run_name="__main__")
"""
    killed = subprocess.run([sys.executable, "-c", script, "sync", "--vault", vault.root], check=False)
    assert killed.returncode == -signal.SIGKILL

    assert "problems" not in vault.sync()
    assert (vault.position(), vault.claims()) == (position + 1, ["Ana drinks mate.", "Ana rows."])
    assert [path.name for path in (vault.folder / "Entities").iterdir()] == ["Ana.md"]
    assert "- Ana rows. · *personal* ^" in vault.read(ANA)


def test_a_new_value_in_a_line_goes_into_its_triple_and_other_words_say_what_they_cost(vault):
    for city in ("Lisbon", "Farro"):
        id = store(vault.agent, f"Ana lives in {city}.", subject="Ana", relation="lives_in", value=city)["id"]
    vault.sync()

    vault.edit(ANA, "in Farro.", "in Faro.")
    assert "warning" not in vault.sync()
    assert (vault.owner.fetch(id)["value"], vault.claims()) == ("Faro", ["Ana lives in Faro."])

    vault.edit(ANA, "lives in Faro.", "travels a lot.")
    assert "A value that it had ended holds again" in vault.sync()["warning"]
