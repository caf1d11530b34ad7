import json
import os
import subprocess

import pytest

from erstwhile.cli import main
from tests.driving import COMMAND, run, run_json, spaces, store, texts

pytestmark = pytest.mark.slow_on_postgres

AWKWARD = "Use [bold]tabs[/] :smile: \x1b[2J\x9b31m \u202eback\U000e0041 in Zoë's 東京 office."


@pytest.mark.slow
def test_a_memory_is_stored_found_by_meaning_corrected_and_restored(memory):
    store(memory, "The cat sleeps on the windowsill.")
    flags = ["--type", "decision", "--tags", "ops", "--tags", "ci", "--fields", '{"rationale": "Quiet day"}']
    (stored,) = run_json("remember", "We deploy on Tuesdays.", *flags, "--actor", "ana")["memories"]

    found = run("search", "which", "weekday", "are", "releases", "shipped", "--limit", "1").stdout
    assert "1. We deploy on Tuesdays." in found
    assert f"{stored['citation']}  current · decision · ana" in found

    corrected = run("revise", stored["id"], "correct", "--text", "We deploy on Mondays.", "--reason", "misheard")
    shown = run("show", stored["citation"]).stdout
    for expected in ("Tuesdays", f"The latest is {stored['id']}@2", "tags: ops, ci", "rationale: Quiet day"):
        assert expected in shown
    log = run("log", stored["id"]).stdout
    assert "was: We deploy on Tuesdays." in log
    assert "because: misheard" in log

    run(*corrected.stdout.partition("Undo with: erstwhile ")[2].split())
    assert memory.fetch(stored["id"])["text"] == "We deploy on Tuesdays."


def test_json_is_the_reply_of_the_tool(memory):
    stored = store(memory, AWKWARD)

    printed = run("show", stored["id"], "--json", env={"LC_ALL": "C", "PYTHONUTF8": "0"}).stdout

    assert json.loads(printed) == memory.fetch(stored["id"])
    assert not set(printed) & set("\x1b\x9b\u202e\U000e0041")


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_remembered_text_is_neither_markup_nor_commands_to_the_terminal(memory):
    store(memory, AWKWARD)
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200", "PYTHONIOENCODING": "utf-8"}
    try:
        subprocess.run([*COMMAND, "search"], stdout=terminal, env=environment, check=True, timeout=180)
        seen = b""
        while b"current" not in seen:
            seen += os.read(screen, 65_536)
    finally:
        os.close(terminal)
        os.close(screen)

    expected = "Use [bold]tabs[/] :smile: <U+001B>[2J<U+009B>31m <U+202E>back<U+E0041> in Zoë's 東京 office."
    assert expected.encode() in seen


def test_ingest_takes_standard_input_or_a_list_of_messages(memory):
    document = run_json("ingest", "-", "--title", "Minutes", input="\ufeff# Café\r\n\r\nWe meet at nine.\r\n")
    messages = [{"id": "m1", "speaker": "ana", "text": "Lunch?"}, {"id": "m2", "speaker": "bo", "text": "At noon."}]
    conversation = run_json("ingest", "--messages", json.dumps(messages))

    assert memory.fetch(document["source"])["text"].strip() == "# Café\n\nWe meet at nine."
    assert [passage["locator"] for passage in conversation["passages"]] == ["m1", "m2"]


def test_a_refusal_names_the_cause_and_stores_nothing(memory):
    refused = run("remember", "Tea is at five.", "--confidence", "high", "--json", check=False)

    assert refused.returncode == 1
    assert "`confidence`" in json.loads(refused.stdout)["error"]
    assert refused.stderr.startswith("Error: Nothing was changed. `confidence`")
    assert texts(memory.search()) == []


def test_a_flag_beats_the_environment_which_beats_the_config(home):
    home.mkdir()
    (home / "config.toml").write_text('space = "config"\nactor = "config"\n')

    run("spaces", "create", "flag")
    status = run_json("status", "--space", "flag", env={"ERSTWHILE_SPACE": "env", "ERSTWHILE_ACTOR": "env"})

    assert (status["space"], status["actor"]) == ("flag", "env")


@pytest.mark.slow
def test_the_demo_tells_its_story_and_leaves_the_home_alone(home):
    story = run("demo").stdout

    assert "Background jobs are queued in Postgres." in story.partition("where do async tasks")[2]
    assert "A credential is never stored" in story
    assert story.partition("where does Ana live now?")[2].lstrip().startswith("1. Ana moved to Porto")
    assert story.partition("where did Ana live in 2024?")[2].lstrip().startswith("1. Ana lives in Lisbon")
    assert "because: One less service" in story.partition("why didn't we use Redis?")[2]
    ports = story.partition("which port does the staging API listen on?")[2]
    assert ports.lstrip().startswith("1. We moved the staging API")
    assert "likely outdated: The staging API listens on port 8080." in ports
    flagged, _, followed = story.partition("what parses timestamps?")[2].partition("what parses timestamps?")
    assert "parse_timestamp was renamed to read_time" in flagged
    assert "read_time() in times.py" in followed and "code_changed" not in followed
    assert not (home / "spaces").exists() and not spaces()


def test_what_a_newcomer_guesses_leads_to_the_right_command():
    id = run_json("remember", "We deploy on Tuesdays.", "--type", "decision", "--tag", "ops")["memories"][0]["id"]

    assert run_json("search", "--type", "decision", "--tag", "ops")["results"][0]["id"] == id
    assert run_json("search", "--type", "fact")["results"] == []
    assert "correct, end, retract" in run("revise", id, check=False).stderr
    assert "`erstwhile show`" in run("fetch", id, check=False).stderr
    assert "half_life" in run("status", "--vocabulary", "lesson").stdout


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("error", "said"),
    [(KeyError("quokka"), "failed with KeyError"), (OSError(5, "Input/output error", "x.db"), "x.db: Input/output")],
)
def test_an_unforeseen_failure_is_one_message_without_remembered_text(error, said, home, monkeypatch, capsys):
    def fail(*_):
        raise error

    monkeypatch.setattr("erstwhile.app.tools.search.parse", fail)
    monkeypatch.setattr("sys.argv", ["erstwhile", "search", "quokka"])
    with pytest.raises(SystemExit, match="1"):
        main()

    shown = capsys.readouterr().err
    assert said in shown and shown.count("\n") == 1
    assert not any("quokka" in log.read_text() for log in (home / "logs").glob("*.*"))


def test_an_end_without_a_date_is_worded_alike_everywhere(memory):
    store(
        memory, "Ana knows Bo.", subject="Ana", relation="knows", object="Bo", valid_from="2020", valid_until="unknown"
    )
    for command in (["search"], ["explore", "Ana", "--valid-at", "2020"]):
        assert "from 2020, now over" in run(*command).stdout


def test_the_log_pages_back(memory):
    changes = [store(memory, f"Shelf {number} holds paint.")["change"] for number in range(3)]
    first, last = run("log", "--limit", "2").stdout, memory.log(limit=2, offset=2)
    assert changes[1] in first and changes[0] not in first and first.endswith("More with --offset 2.\n")
    assert [change["id"] for change in last["changes"]] == changes[:1] and "next_offset" not in last
