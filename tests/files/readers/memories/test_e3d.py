import json
import shutil

import pytest

from tests.driving import run

pytestmark = pytest.mark.slow_on_postgres

EVIDENCE = [
    {"kind": "outcome", "id": "oc_1", "occurred": "2025-03-01T00:00:00Z", "summary": "Pages load faster."},
    {"kind": "thesis", "id": "th_1", "occurred": "2025-01-01T00:00:00Z", "summary": "Cache the pages."},
    {"kind": "outcome", "id": "oc_1", "occurred": "2025-03-02T00:00:00Z", "summary": "Pages load twice as fast."},
    {"kind": "outcome", "id": "oc_2", "occurred": "2025-03-03T00:00:00Z", "summary": "The bill fell."},
]
TURNS = "## Turn 1: User (2025-01-05T10:00:00Z)\n\nWhich kettle?\n\n## Turn 2: Assistant\n\nThe copper kettle."
NOTES = {
    "notes/port.md": ("id: NEW\nkind: fact\nstatus: proposed\nauthor: ana", "The port is 9443."),
    "notes/old port.md": (
        "status: superseded\nsuperseded_by: NEW\nsuperseded_at: 2025-02-01T00:00:00Z",
        "The port is 8080.",
    ),
    "notes/web.md": ("id: WEB\nuntrusted_origin: true", "A forum recommends port 1."),
    "lessons/bot/forum.md": ("kind: lesson\nsources: ['note:WEB@abc']", "Low ports are popular."),
    "_inbox/wish.md": ("status: accepted", "The port is 7."),
    "_inbox/_rejected/no.md": ("status: rejected", "The port is 6."),
    "_archive/notes/fax.md": ("status: accepted", "The fax is upstairs."),
    "journal/bot/2025/day.md": ("status: journal\nkind: log", "Restarted the server."),
    "_raw/conversations/claude/2025/raw_1.md": ("id: raw_1\nkind: raw\ntitle: Kettles", TURNS),
}


def evidence(path):
    path.write_text(
        "\n".join(json.dumps(line | {"attributes": {"thesis": "th_" + line["id"][3]}}) for line in EVIDENCE)
    )
    return path


def vault(folder):
    for name, (header, body) in NOTES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        signed = f"schema: 1\ncreated: 2025-01-10T00:00:00Z\nscrubVersion: 1\n{header}"
        (folder / name).write_text(f"---\n{signed}\n---\n{body}\n")
    return folder


@pytest.mark.parametrize("zipped", [False, True])
def test_a_notes_folder_decides_what_it_is(memory, tmp_path, zipped):
    folder = vault(tmp_path / "brain")
    run("import", shutil.make_archive("packed", "zip", tmp_path, "brain") if zipped else folder, "--no-embed")

    found = memory.search(kinds=["note"], statuses=["current", "past", "archived"])["results"]
    notes = {hit["text"]: hit for hit in found}
    assert {text: hit["status"] for text, hit in notes.items()} == {
        "The port is 9443.": "current",
        "The port is 8080.": "past",
        "Low ports are popular.": "current",
        "The fax is upstairs.": "archived",
        "Restarted the server.": "current",
    }
    assert (notes["The port is 9443."]["by"], notes["The port is 9443."]["at"][:10]) == ("ana", "2025-01-10")
    assert (notes["Restarted the server."]["type"], notes["Restarted the server."]["by"]) == ("journal", "bot")
    assert "untrusted" in notes["Low ports are popular."]["labels"]
    assert "untrusted" in memory.search("forum recommends")["results"][0]["labels"]
    assert memory.search("copper")["results"][0]["by"] == "assistant"


def test_an_outcome_is_tied_to_its_decision_wherever_that_stands(memory, tmp_path):
    run("import", evidence(tmp_path / "results.txt"), "--no-embed")

    [decision] = memory.search(types=["decision"])["results"]
    outcomes = {hit["text"]: memory.fetch(hit["id"]) for hit in memory.search(types=["outcome"])["results"]}
    assert {text: found["fields"].get("decision") for text, found in outcomes.items()} == {
        "Pages load twice as fast.": decision["id"],
        "The bill fell.": None,
    }
    assert memory.fetch(outcomes["Pages load twice as fast."]["id"] + "@1")["text"] == "Pages load faster."
