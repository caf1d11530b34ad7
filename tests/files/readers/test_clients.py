"""The transcripts of Gemini CLI, OpenCode, Cursor, VS Code, Copilot CLI, Qwen Code and Cline."""

import hashlib
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from erstwhile.cli.commands import setup_offers
from erstwhile.files import readers
from erstwhile.files.importer.run import Import
from erstwhile.files.readers.chats import histories
from erstwhile.model.errors import Refused
from erstwhile.model.records import Author
from erstwhile.system.settings import load_settings
from erstwhile.writing.commit import ChangeContext
from tests.driving import run_json, spaces
from tests.fuzzing import sessions
from tests.fuzzing.files import read_all, zipped
from tests.fuzzing.samples import lines
from tests.fuzzing.sessions import ANSWER, ERROR, GEMINI_HEADER, PROMPT, TEST, gemini_call, gemini_message

pytestmark = pytest.mark.sqlite

FORMATS = sessions.every_format("/gone/tide tables")
WITHOUT_RESULTS = ("cursor", "cursor text", "vscode hooks")


def write(files, folder="files"):
    """Write the files, and return the path of the first."""
    paths = [Path(folder, name).absolute() for name in files]
    for path, content in zip(paths, files.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return paths[0]


def read(files):
    (source,) = readers.read(write(files))
    return source


def said(source):
    return [part.text for part in source.parts]


def imported(*paths):
    return Import(load_settings(), ChangeContext(Author("ana", "cli", "owner"), "import"), "").run(paths)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_prompt_the_steps_and_the_answer(name):
    source = read(FORMATS[name])

    failed, passed = ("command", "failed", f"$ {TEST}\n! {ERROR}"), ("command", "ok", f"$ {TEST}")
    if name in WITHOUT_RESULTS:
        failed = passed = ("command", "", f"$ {TEST}")
    steps = [(part.step or part.speaker, part.outcome, part.text) for part in source.parts]
    assert steps == [("user", "", PROMPT), failed, ("files", "", "edited tides.py"), passed, ("assistant", "", ANSWER)]
    assert len({part.origin for part in source.parts}) == 5
    assert source.directory == "/gone/tide tables"
    assert source.at == (None if name == "cursor text" else sessions.MILLISECONDS * 1000)
    assert histories.client_of(write(FORMATS[name])) == source.origin.partition(":")[0] == name.split()[0]


@pytest.mark.parametrize("name", [name for name in FORMATS if " " in name and name != "cline task"])
def test_a_session_has_the_same_origins_in_each_of_its_clients_formats(name):
    one, other = read(FORMATS[name]), read(FORMATS[name.split()[0]])

    assert one.origin == other.origin
    assert [part.origin for part in one.parts] == [part.origin for part in other.parts]


@pytest.mark.parametrize("name", ["gemini-cli", "cursor", "vscode", "vscode hooks", "copilot", "qwen"])
def test_a_log_that_is_still_being_written_gives_the_start_of_the_whole(name):
    whole = [(part.origin, part.text) for part in read(FORMATS[name]).parts]
    path, text = next(iter(FORMATS[name].items()))

    for end in (place for place, character in enumerate(text) if character == "\n" and place > text.index("\n")):
        source = read({path: text[: end - 3]})
        assert source.skipped["unfinished last line"] == 1
        parts = [part for part in source.parts if part.text != "Taken back"]
        assert [(part.origin, part.text) for part in parts] == whole[: len(parts)]


@pytest.mark.parametrize("name", ["opencode", "opencode tree", "gemini-cli", "cline"])
def test_a_clients_folder_is_read_from_an_archive_without_stray_documents(name):
    files = FORMATS[name]

    assert [said(source) for source in read_all({"a.zip": zipped(files)})] == [said(read(FORMATS[name]))]


def test_gemini_takes_back_what_was_rewound_and_keeps_what_was_compressed():
    first = [gemini_message("1", "user", "Paint it red."), gemini_message("2", "gemini", "It is red.")]
    summary = gemini_message("5", "user", "<state_snapshot>A red boat.</state_snapshot>")
    log = lines(
        GEMINI_HEADER,
        *first,
        gemini_message("3", "user", "Sink it."),
        gemini_message("4", "gemini", "Sunk."),
        {"$rewindTo": "3"},
        {"$set": {"summary": "The boat", "messages": [summary, first[1] | {"id": "6"}]}},
        gemini_message("7", "user", "Name it."),
        {"$set": {"lastUpdated": "later"}},
        gemini_message("8", "user", "Name it."),
        {"$patch": {"removeIds": ["7"]}},
    )

    source = read({"session.jsonl": log})

    assert (source.title, said(source)) == ("The boat", ["Paint it red.", "It is red.", "Name it."])


def test_gemini_gives_plans_rejections_and_commits_and_finds_an_old_project_by_its_hash():
    calls = [
        gemini_call("write_file", "", file_path="/u/.gemini/tmp/p/plans/a.md", content="# Paint the hull"),
        gemini_call("exit_plan_mode", "Plan rejected. User feedback: Sand it first.\n\nThe plan is stored at: a.md"),
        gemini_call("write_file", "Successfully created", file_path="/gone/boat/src/hull.py"),
        gemini_call("run_shell_command", "Output: [main 1a2b3c4] Sand", command="git commit -m Sand"),
        gemini_call("run_shell_command", "", command="make") | {"status": "cancelled"},
        gemini_call("write_todos", "", todos=[{"description": "Paint", "status": "pending"}]),
    ]
    header = GEMINI_HEADER | {"projectHash": hashlib.sha256(b"/gone/boat").hexdigest()}

    source = read(
        {"s.jsonl": lines(header, gemini_message("1", "user", "Go."), gemini_message("2", "gemini", "", *calls))}
    )

    assert [part.step for part in source.parts] == ["", "plan", "rejection", "files", "command", "commit", "todo"]
    assert said(source)[2:4] == ["Sand it first.", "created src/hull.py"]


def test_qwen_leaves_out_the_branch_that_was_rewound():
    def record(uuid, parent, **more):
        return {"uuid": uuid, "parentUuid": parent, "sessionId": "s", "type": "user"} | more

    texts = [{"message": {"parts": [{"text": text}]}} for text in ("Row.", "Sink.", "Sail.")]
    rewind = record("3", "1", type="system", subtype="rewind")
    log = lines(record("1", None, **texts[0]), record("2", "1", **texts[1]), rewind, record("4", "3", **texts[2]))

    assert said(read({"s.jsonl": log})) == ["Row.", "Sail."]


def test_a_typed_rejection_follows_the_call_that_it_refuses():
    export = sessions.opencode_export("/gone/app")
    reason = (
        "The user rejected permission to use this specific tool call with the following feedback: Not the slow ones."
    )
    export["messages"][1]["parts"][0]["state"] |= {"status": "error", "error": reason}

    parts = read({"export.json": json.dumps(export)}).parts

    assert [(part.speaker, part.text) for part in parts[1:3]] == [
        ("assistant", f"Proposed, and turned down: $ {TEST}"),
        ("user", "Not the slow ones."),
    ]


def test_opencodes_database_is_read_while_it_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    path = tmp_path / "opencode" / "opencode.db"
    path.parent.mkdir()
    later = sessions.opencode_message("m4", "user", {"type": "text", "text": "And the currents?"})
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        sessions.fill_opencode(database, sessions.opencode_export("/gone/app"))
        session = histories.opencode_session("ses_1")
        before = histories.changed(session)
        assert imported(session).passages == 5
        assert imported(path).passages == 0

        sessions.add_to_opencode(database, later, sessions.MILLISECONDS + 9)
        database.execute("DELETE FROM part")  # holds the write lock, and is never committed

        assert imported(path).passages == 1
        assert histories.changed(session) != before
        assert "has no session ses_2" in imported(path / "ses_2").failed[0].error


def test_a_damaged_database_is_refused():
    with pytest.raises(Refused, match="as OpenCode's database"):
        read({"opencode.db": FORMATS["opencode"]["opencode.db"][:700]})


@pytest.mark.parametrize("exists", [True, False])
def test_a_route_holds_for_a_cursor_project_that_only_its_dashed_name_gives(tmp_path, home, exists):
    folder = tmp_path / "client.work" / "tide-tables"
    (folder if exists else folder.parent).mkdir(parents=True)
    (tmp_path / "client").mkdir()
    name = next(iter(sessions.every_format(str(folder))["cursor"]))
    files = {name: lines(sessions.cursor_prompt("Again."), sessions.cursor_prompt("Again."))}
    write({"config.toml": f"[[routes]]\nfolder = '{folder.parent}'\nspace = 'ignore'\n"}, home)

    source = read(files)

    assert (source.directory, source.at) == (str(folder), None)
    assert len({part.origin for part in source.parts}) == 2
    assert imported(write(files)).skipped["ignored by a route"] == 1


def cursor_session(name):
    return write({f"{name}/agent-transcripts/s.jsonl": lines(sessions.cursor_prompt("Raise the salaries."))})


@pytest.mark.parametrize("folder", ["/gone/Pay_roll", "/gone/pay/roll/api", "/gone/*/api", "/gone/p[ab]y.rol?"])
@pytest.mark.parametrize("space", ["ignore", "work"])
def test_a_route_binds_a_cursor_session_whose_folder_is_nowhere_on_this_disk(home, folder, space):
    write({"config.toml": f"[[routes]]\nfolder = '{folder}'\nspace = '{space}'\n"}, home)

    reply = imported(cursor_session("gone-Pay-roll-api"))

    assert spaces() == ([] if space == "ignore" else ["work"])
    assert reply.skipped.get("ignored by a route", 0) == (space == "ignore")


@pytest.mark.parametrize(("left", "kept"), [([], 0), (["pay-roll", "pay/roll"], 0), (["pay-roll"], 1)])
def test_a_cursor_session_is_kept_out_while_its_name_may_be_an_ignored_folders(tmp_path, home, left, kept):
    for name in left:
        (tmp_path / name).mkdir(parents=True)
    write({"config.toml": f"[[routes]]\nfolder = '{tmp_path / 'pay/roll'}'\nspace = 'ignore'\n"}, home)

    assert imported(cursor_session("-".join([*tmp_path.parts[1:], "pay-roll"]))).sources == kept


@pytest.mark.parametrize("client", ["cursor", "vscode"])
def test_with_routes_a_session_of_an_unknown_folder_is_left_out_until_its_file_has_a_route(home, client):
    path = cursor_session("gone-shop") if client == "cursor" else write(dict([next(iter(FORMATS[client].items()))]))
    routes = "[[routes]]\nfolder = '/gone/payroll'\nspace = 'ignore'\n"
    write({"config.toml": routes}, home)

    assert imported(path).skipped["sessions of an unknown folder, which a route might cover"] == 1
    assert spaces() == []

    write({"config.toml": f"{routes}[[routes]]\nfolder = '{path.parent}'\nspace = 'loose'\n"}, home)
    imported(path)
    assert spaces() == ["loose"]


@pytest.mark.parametrize("order", [("vscode", "vscode hooks"), ("vscode hooks", "vscode")])
def test_a_vscode_turn_is_stored_once_from_its_two_files(order):
    assert [imported(write(FORMATS[name])).passages for name in order] == [5, 0]


def test_a_remembered_tag_does_not_pass_for_the_start_of_a_cursor_prompt():
    memory = "<erstwhile-hook>Prompts stand in <user_query> tags.</erstwhile-hook>"
    rules = {"role": "user", "message": {"content": "<rules>Be brief.</rules>"}}

    assert said(read({"s.jsonl": lines(rules, sessions.cursor_prompt("Row.", memory))})) == ["Row."]


def test_a_transcript_in_an_unknown_format_is_named_even_in_a_folder():
    turns = [{"type": "human", "text": "Row."}, {"type": "ai", "text": "Rowed."}]
    write({"a.jsonl": lines(*turns), "b.json": json.dumps({"log": turns}), "agent-transcripts/c.txt": "Me: Row."})

    reply = imported(Path("files"))

    assert reply.sources == 0
    assert ["a transcript in an unknown format" in failure.error for failure in reply.failed] == [True] * 3


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("linux", ".config"), ("darwin", "Library/Application Support"), ("win32", "AppData/Roaming")],
)
def test_vscodes_history_is_found_on_each_platform(user, monkeypatch, platform, folder):
    path = write(FORMATS["vscode"], user / folder / "Code/User/workspaceStorage")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        assert histories.all_paths() == [path]


@pytest.mark.slow
def test_import_without_a_path_takes_each_clients_session_once_and_none_of_its_settings(user):
    folders = {
        "gemini-cli": ".gemini/tmp",
        "opencode": ".local/share/opencode",
        "cursor": ".cursor/projects",
        "vscode": ".vscode-server/data/User/workspaceStorage",
        "copilot": ".copilot/session-state",
        "qwen": ".qwen/projects",
        "cline": ".cline/data/sessions",
    }
    for name, files in FORMATS.items():
        write(files | {"auth.json": '{"account": "ana"}'}, user / folders[name.split()[0]])

    reply = run_json("import", "--no-embed")

    assert (reply["sources"], reply["passages"]) == (7, 35)
    assert run_json("import", "--no-embed")["passages"] == 0


@pytest.fixture
def user(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "user"))
    for name in ("XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "user"


def test_setup_offers_another_clients_transcripts_by_their_folder(user, monkeypatch, capsys):
    write(FORMATS["qwen"], user / ".qwen/projects")
    questions = []
    monkeypatch.setattr(setup_offers, "agrees", questions.append)

    setup_offers.offer_import(load_settings(), "default", "the server", yes=False)

    assert questions == [f"Send the transcripts in {user / '.qwen/projects'} to default on the server?"]
    assert "`erstwhile import` sends" in capsys.readouterr().out
