"""What 0.1.0 made global gets the project where it was said."""

import json
from pathlib import Path

import pytest

from erstwhile import Memory
from erstwhile.cli.options import owners_memory
from erstwhile.clients.doctor.contents import check_scopes
from erstwhile.system.settings import load_settings
from tests.driving import in_store, revise, run, run_json, store

SHOP = "example.test/acme/shop"
PNPM = {"text": "Use pnpm rather than npm.", "type": "preference", "project": "global"}


def as_left_by_first_release():
    """It wrote the same rows, except that no change said where it was made."""
    in_store("UPDATE changes SET project = ''")


def project_of(text):
    run("status")
    ((project,),) = in_store("SELECT project FROM records WHERE until IS NULL AND ? IN (text, title)", text)
    return project


def transcript(folder, prompt, reply=None):
    """Writes a Claude Code session of one turn, in which the agent may have called `remember`."""
    call = {"type": "tool_use", "id": "call", "name": "mcp__erstwhile__remember", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "call", "content": json.dumps(reply)}
    messages = [("user", prompt), ("assistant", [{"type": "text", "text": "Done."}])]
    if reply:
        messages[1:1] = [("assistant", [call]), ("user", [result])]
    path = Path(f"{folder.name}.jsonl").absolute()
    with path.open("w") as file:
        for number, (role, content) in enumerate(messages):
            message = {"role": role, "content": content, "stop_reason": "tool_use" if content == [call] else "end_turn"}
            record = {"type": role, "sessionId": folder.name, "cwd": str(folder), "message": message}
            place = {"uuid": f"{folder.name}-{number}", "timestamp": "2026-03-01T10:00:00Z"}
            print(json.dumps(record | place), file=file)
    return path


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/.git/config").write_text(f'[remote "origin"]\nurl = https://{SHOP}\n')
    return tmp_path / "shop"


def test_a_preference_goes_to_the_repository_of_its_turn_and_a_fact_meant_for_everywhere_stays(shop):
    with Memory(project=SHOP) as agent:
        reply = agent.remember([PNPM, {"text": "The office is closed on Mondays.", "project": "global"}])
    event = {"cwd": str(shop), "session_id": "shop", "transcript_path": str(transcript(shop, "Keep these", reply))}
    run("hook", "stop", input=json.dumps(event))
    as_left_by_first_release()

    assert project_of(PNPM["text"]) == SHOP
    assert project_of("The office is closed on Mondays.") == "global"
    assert run_json("rescope")["records"] == []


def test_a_preference_goes_where_the_rest_of_its_call_went_and_that_call_can_still_be_undone():
    with Memory(project=SHOP) as agent:
        change = agent.remember([PNPM, {"text": "Invoices are numbered per year."}])["change"]
    as_left_by_first_release()

    assert project_of(PNPM["text"]) == SHOP
    with owners_memory() as owner:
        assert owner.search("pnpm")["results"][0]["labels"] == ["unreviewed"]
        revise(owner, change, "undo")
        assert owner.search()["results"] == []


def test_a_conversation_outside_git_goes_to_its_folder_with_what_cites_it(tmp_path):
    (taxes := tmp_path / "taxes").mkdir()
    run("import", transcript(taxes, "The return is due in May"), "--project", "global", "--no-embed")
    with Memory() as agent:
        passage = agent.search("return is due")["results"][0]["id"]
        store(agent, "Taxes are filed in May.", project="global", evidence=[{"passage": passage}])
    as_left_by_first_release()

    assert project_of("The return is due in May") == str(taxes)
    assert project_of("Taxes are filed in May.") == str(taxes)


def test_another_systems_memories_become_personal():
    Path("memory.jsonl").write_text('{"type":"entity","name":"Ana","entityType":"person","observations":["Rows"]}\n')
    run("import", "memory.jsonl", "--project", "global", "--no-embed")
    as_left_by_first_release()

    assert project_of("Ana: Rows") == "personal"


def test_a_waiting_proposal_makes_nothing_global():
    with Memory(mode="inbox", project="global") as agent:
        proposal = store(agent, "Lunch is at noon.")["proposal"]

    run("review", "accept", proposal)

    assert project_of("Lunch is at noon.") == "personal"


def test_doctor_lists_those_of_unknown_origin_and_one_command_moves_them():
    with Memory(project=SHOP) as agent:
        store(agent, **PNPM)
        tabs = store(agent, "Indent with tabs.", type="preference", project="global")["id"]
    as_left_by_first_release()
    with Memory() as agent:
        store(agent, "Answer in English.", type="preference", project="global")

    found = check_scopes(load_settings(), "default")
    assert found.status == "warning"
    assert "pnpm" in found.summary and "tabs" in found.summary and "English" not in found.summary

    run("rescope", tabs, "--to", "global")
    assert "Nothing was changed" in run("rescope", "--to", SHOP, check=False, input="n\n").stderr
    moved = run_json("rescope", "--to", SHOP, "--yes")

    assert [project_of(text) for text in (PNPM["text"], "Indent with tabs.")] == [SHOP, "global"]
    assert check_scopes(load_settings(), "default").status == "ok"
    run("undo", moved["change"])
    assert project_of(PNPM["text"]) == "global"
