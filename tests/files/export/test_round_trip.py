import hashlib
import json
import re
import stat
import sys
from collections import Counter
from dataclasses import fields
from pathlib import Path

import pytest

from erstwhile import Memory, Refused
from erstwhile.cli.options import owners_memory
from erstwhile.files.export.jsonl import ROWS
from erstwhile.files.export.restore import restore
from erstwhile.store.backups import known_copies
from erstwhile.system.settings import load_settings
from tests.driving import bytes_of, revise, run, run_json, store, texts
from tests.writing.reviewing import accept, lives_in, reject

VERSION_1 = Path(__file__).parents[2] / "exporting" / "version1.jsonl"
MANUAL = Path(__file__).parents[3] / "docs" / "reference" / "export.md"
AWKWARD = 'Zoë wrote 東京 🙂 "quoted" \\ and\u2028a second\x85line \x1b[31m'


def items(export):
    """Its lines, without the first and the last, which depend on its version."""
    return export.split("\n")[1:-2]


def upgraded_items():
    """Those of version 1, whose waiting proposal must no longer make anything global."""
    lines = items(VERSION_1.read_text(encoding="utf-8"))
    personal = '"project":"personal"'
    return [line.replace('"project":"global"', personal, 1) if '"state":"pending"' in line else line for line in lines]


def live_a_little(memory):
    """Leaves every kind of line, and returns what a story needs to look back on."""
    Path("kitchen.toml").write_text('name = "kitchen"\n[types.recipe]\nkind = "note"\n')
    run("vocabulary", "add", "kitchen.toml", "--actor", "ana")
    said = [{"id": "m1", "speaker": "Ana", "text": "We ship on Fridays.", "at": "1969-07-20T20:17:40Z"}]
    passage = memory.ingest(title="Stand-up", messages=said)["passages"][0]["id"]
    ships = store(memory, "We ship on Fridays", project="old", evidence=[{"passage": passage, "quote": "on Fridays"}])
    store(memory, "Weekends are risky", premises=[ships["id"]], confidence=0, fields={"n": [1, 2.5, None]})
    store(memory, f"# Notes\n\n{AWKWARD}", kind="note", title="Notes", tags=["odd"])
    first = store(memory, "The cache holds ten items")
    corrected = revise(memory, first["id"], "correct", "miscounted", text="The cache holds twenty items")
    revise(memory, store(memory, "A slip of the pen", about=["Pens"])["change"], "undo")
    memory.report_use([ships["id"], passage])
    with owners_memory(actor="ana") as owner:
        revise(owner, "old", "rename_project", project="new")
        owner.resolve([{"id": first["change"], "verdict": "dissent", "reason": "too few"}])
        lisbon = store(owner, **lives_in("Lisbon", valid_from="2020"))
        reject(owner, revise(memory, lisbon["id"], "retract")["proposal"], "she did")
        waiting = store(memory, **lives_in("Porto", valid_from="2025-03"))["proposal"]
    return {"first": first, "corrected": corrected, "lisbon": lisbon, "waiting": waiting}


def restored(path, space="copy"):
    with owners_memory(space) as owner:
        return restore(owner.session.space(), Path(path))


def sealed(lines):
    """A file as another program would write it, following the manual."""
    body = "".join(json.dumps(line) + "\n" for line in lines)
    counts = Counter(name for line in lines[1:] for name in line)
    end = {"end": {"counts": counts, "sha256": hashlib.sha256(body.encode()).hexdigest()}}
    Path("sealed.jsonl").write_text(body + json.dumps(end) + "\n")
    return "sealed.jsonl"


def sample(path=VERSION_1):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()][:-1]


def first(lines, name, **having):
    """Its line's number, and its members."""
    found = ((number, line[name]) for number, line in enumerate(lines, 1) if name in line)
    return next((number, members) for number, members in found if having.items() <= members.items())


def test_a_restored_space_is_the_same_space(memory):
    past = live_a_little(memory)
    exported = run_json("export", "all.jsonl")
    assert run_json("import", "all.jsonl", "--space", "copy")["restored"] == exported["exported"]
    assert len(exported["exported"]) == 8
    assert run("export", "-", "--space", "copy").stdout == Path("all.jsonl").read_text(encoding="utf-8")

    with Memory(actor="tester", space="copy") as copy:
        records = [line["record"] for line in sample(Path("all.jsonl")) if "record" in line]
        for id in {one["id"] for one in records if one["status"] == "active" and "until_position" not in one}:
            assert _placeless(copy.fetch(id)) == _placeless(memory.fetch(id))
        assert copy.log() == memory.log()
        assert texts(copy.search("cache", known_at=past["first"]["change"]))[0] == "The cache holds ten items"
        assert copy.fetch(past["first"]["citation"])["text"] == "The cache holds ten items"
        revise(copy, past["corrected"]["change"], "undo")
        assert copy.fetch(past["first"]["id"])["text"] == "The cache holds ten items"
        assert store(copy, "We ship on Fridays", project="old")["outcome"] == "confirmed"
        with pytest.raises(Refused, match="The owner rejected this"):
            revise(copy, past["lisbon"]["id"], "retract")
        with owners_memory("copy") as owner:
            accept(owner, past["waiting"])
        assert copy.fetch(past["lisbon"]["id"])["status"] == "past"


def _placeless(reply):
    return re.sub(r'erstwhile://\w+|"strength": [\d.]+', "", json.dumps(reply))


def test_a_file_of_version_1_is_read_for_good():
    assert "redacted" not in restored(VERSION_1)
    assert items(run("export", "-", "--space", "copy").stdout) == upgraded_items()


def test_the_manual_names_every_member_and_its_example_can_be_imported():
    manual = MANUAL.read_text(encoding="utf-8")
    names = {field.name for row in ROWS.values() for field in fields(row)} - {"since"}
    assert not [name for name in names if f"`{name}`" not in manual]
    Path("example.jsonl").write_text(re.search(r"```jsonl\n(.*?)```", manual, re.DOTALL)[1])
    assert restored("example.jsonl")["restored"]["record"] == 1


def test_only_an_empty_space_takes_an_export(memory):
    store(memory, "Something else")
    assert "--space NEW" in run("import", VERSION_1, check=False).stderr
    assert texts(memory.search()) == ["Something else"]

    restored(VERSION_1)
    run("remember", "Life goes on", "--space", "copy")
    assert "Nothing is new" in run("import", VERSION_1, "--space", "copy", "--no-embed").stdout
    lines = sample()
    first(lines, "proposal", state="pending")[1]["state"] = "rejected"
    with pytest.raises(Refused, match="--space NEW"):
        restored(sealed(lines))


def test_an_export_among_other_files_is_not_taken_for_a_document(memory):
    Path("notes").mkdir()
    Path("notes/backup.txt").write_bytes(VERSION_1.read_bytes())
    reply = run_json("import", "notes", "--no-embed")
    assert reply["sources"] == 0
    assert "Import it alone" in reply["failed"][0]["error"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_as_people_save_it_gives_the_same_space(encoding):
    text = VERSION_1.read_text(encoding="utf-8")
    Path("saved.txt").write_bytes(("\n" + text.replace("\n", " \r\n\r\n")).encode(encoding))
    run("import", "saved.txt", "--no-embed")
    assert items(run("export", "-").stdout) == upgraded_items()


def test_a_file_that_another_tool_respelt_is_still_intact():
    lines = map(json.loads, VERSION_1.read_text(encoding="utf-8").splitlines())
    Path("respelt.jsonl").write_text("\n".join(map(json.dumps, lines)).replace('"confidence": 0.0', '"confidence": 0'))
    restored("respelt.jsonl")
    assert items(run("export", "-", "--space", "copy").stdout) == upgraded_items()


@pytest.mark.slow
def test_what_was_erased_stays_erased_in_a_restored_space(memory):
    Path("diary.md").write_text("# Diary\n\nThe biopsy came back on Tuesday, and Ana has told nobody at work about it.")
    run("import", "diary.md", "--no-embed")
    passage = memory.search("biopsy")["results"][0]
    claim = store(memory, "Ana had a biopsy", about=["Ana"], evidence=[{"passage": passage["id"]}])
    store(memory, "Ana may need leave", premises=[claim["id"]], evidence=[{"passage": passage["id"]}])
    old = store(memory, **lives_in("Faro"))
    store(memory, **lives_in("Porto", replaces=[old["id"]]))
    store(memory, "Lunch is at noon", replaces=[store(memory, "Lunch is at one")["id"]])
    revise(memory, store(memory, "A. Silva", kind="entity")["id"], "merge", others=["Ana"])
    for id in (claim["id"], passage["source"], memory.fetch("Porto")["id"], memory.fetch("A. Silva")["id"]):
        run("erase", id, "--yes")

    run("export", "all.jsonl")
    assert "biopsy" not in Path("all.jsonl").read_text()
    assert "redacted" not in restored("all.jsonl")
    assert run_json("import", "diary.md", "--space", "copy", "--no-embed")["passages"] == 0
    assert run("export", "-", "--space", "copy").stdout == Path("all.jsonl").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda text: text[: text.rindex('{"end"')], "cut off here"),
        (lambda text: text[:-300], "valid JSON"),
        (lambda text: text.replace("Fridays", "Mondays"), "checksum"),
        (lambda text: re.sub(r'\{"usage".*\n', "", text), "count of usage lines"),
        (lambda text: text + text, "after the closing line"),
        (lambda text: text.partition("\n")[2], "line 1: it should be the header"),
        (lambda text: text.replace('"version":1', '"version":2'), "line 1: .*version 2.*Upgrade"),
    ],
)
def test_a_damaged_file_is_refused_and_leaves_the_space_empty(damage, problem):
    Path("bad.jsonl").write_text(damage(VERSION_1.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(Refused, match=problem):
        restored("bad.jsonl")
    assert restored(VERSION_1)["restored"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "having", "changed", "problem"),
    [
        ("change", {"position": 3}, {"position": 4}, "where 3 is due"),
        ("change", {"position": 3}, {"at": "2001-01-01T00:00:00Z"}, "earlier than"),
        ("change", {}, {"at": "2025-03-01T10:00:00"}, "`at` should be a time"),
        ("record", {}, {"rev": "1"}, "`rev` should be a valid integer"),
        ("record", {}, {"rev": 2**70}, "`rev` should be less"),
        ("record", {}, {"kind": "poem"}, "`kind` should be"),
        ("record", {}, {"id": '"><x'}, "`id` should be an id"),
        ("record", {}, {"colour": "red"}, "`colour` is unknown"),
        ("record", {}, {"text": "\ud800"}, "valid JSON"),
        ("record", {}, {"fields": {"n": float("nan")}}, "valid JSON"),
        ("record", {}, {"since_position": 999}, "its positions"),
        ("record", {}, {"until_position": 5}, "no version follows"),
        ("record", {"text": "The cache holds ten items"}, {"until_position": None}, "overlaps"),
        ("record", {"relation": "lives_in"}, {"object": "a0aaaaaaaaaa"}, "`object` that is no record"),
        ("passage", {}, {"record": ""}, "`record` that is no record"),
        ("assertion", {"valid_from": "2020"}, {"passage": "a0aaaaaaaaaa"}, "`passage` that is no passage"),
        ("assertion", {}, {"valid_from": "2025-13"}, "2025-13"),
        ("link", {}, {"target": "a0aaaaaaaaaa"}, "`target` that is no record"),
        ("mark", {"kind": "project"}, {"value": {}}, "needs the text `to`"),
        ("mark", {"kind": "vocabulary"}, {"value": {"types": 3}}, "in this vocabulary"),
        ("proposal", {}, {"steps": [{"tool": "launch", "arguments": {}}]}, "a proposal's step"),
    ],
)
def test_an_inconsistent_file_is_refused_with_its_line(name, having, changed, problem):
    lines = sample()
    number, members = first(lines, name, **having)
    members.update(changed)
    with pytest.raises(Refused, match=f"line {number}: .*{problem}"):
        restored(sealed(lines))
    assert restored(VERSION_1)["restored"]


def test_one_id_for_two_changes_is_refused():
    lines = sample()
    lines[2]["change"]["id"] = lines[1]["change"]["id"]
    with pytest.raises(Refused, match="line 3: an earlier change line has the id"):
        restored(sealed(lines))


def test_secrets_in_a_file_are_not_stored(home):
    token, lines = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8", sample()
    first(lines, "change")[1]["reason"] = f"used {token}"
    first(lines, "record")[1]["fields"] = {"deep": [{"note": token}]}
    first(lines, "record", kind="claim")[1].update(relation="password", value="xK9#mQ2$vL", text="It is xK9#mQ2$vL")
    first(lines, "proposal")[1]["diff"].append({"text": token})
    number, passage = first(lines, "passage")
    rest = passage | {"id": "a0aaaaaaaaaa", "ordinal": 1, "piece": 1, "text": f"{token[10:]} and more"}
    passage["text"] += f" {token[:10]}"
    lines.insert(number, {"passage": rest})

    assert restored(sealed(lines))["redacted"] == 5
    on_disk = b"".join(bytes_of(path) for path in home.rglob("*") if path.is_file())
    assert b"We ship on Fridays. [redacted" in on_disk
    assert token[10:].encode() not in on_disk
    assert b"xK9#mQ2$vL" not in on_disk


def test_new_sayings_come_after_restored_ones_whatever_was_erased_between():
    lines = sample()
    [line for line in lines if "assertion" in line][-1]["assertion"]["ordinal"] = 500
    restored(sealed(lines))
    run("remember", "Said last", "--space", "copy")
    again = [json.loads(line) for line in run("export", "-", "--space", "copy").stdout.splitlines()]
    assert [line for line in again if "assertion" in line][-1]["assertion"]["ordinal"] > 500


@pytest.mark.slow
def test_a_space_of_many_pages_comes_back_whole(memory):
    for batch in range(5):
        memory.remember([{"kind": "entity", "title": f"Thing {batch} {n}", "tags": ["x"]} for n in range(90)])
    run("export", "all.jsonl")
    assert restored("all.jsonl")["restored"]["record"] == 450
    assert run("export", "-", "--space", "copy").stdout == Path("all.jsonl").read_text()


def test_the_file_is_private_noted_and_never_replaced_unasked(memory, tmp_path):
    store(memory, "Mine")
    Path("out.jsonl").write_text("precious")
    assert "--yes" in run("export", "out.jsonl", check=False).stderr
    assert Path("out.jsonl").read_text() == "precious"

    assert "1 record version" in run("export", "out.jsonl", "--yes").stdout
    if sys.platform != "win32":
        assert stat.S_IMODE(Path("out.jsonl").stat().st_mode) == 0o600
    assert known_copies(load_settings(), "default") == [tmp_path / "out.jsonl"]
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["out.csv"], "jsonl, graphml, cypher"),
        (["nowhere/out.jsonl"], "Check that its folder exists"),
        ([".", "--yes"], "isn't a regular file"),
        (["home/spaces/default.db", "--format", "jsonl", "--yes"], "holds the spaces"),
        (["out.jsonl", "--space", "typo"], 'no space "typo"'),
        (["-", "--json"], "Leave out --json"),
    ],
)
def test_an_export_that_cannot_be_made_says_why(arguments, problem):
    done = run("export", *arguments, check=False)
    assert done.returncode == 1
    assert problem in done.stderr
