import json
import os
import re
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import pytest

from erstwhile import Memory
from tests.driving import DATA, bytes_of, needs_data, run, run_json, texts

pytestmark = pytest.mark.slow_on_postgres

QUEUE = [("m1", "user", "Let's keep the job queue in Postgres."), ("m2", "assistant", "Done, with SKIP LOCKED.")]


def transcript(session, messages, cwd="/gone/app"):
    records = (
        {
            "type": role,
            "sessionId": session,
            "uuid": id,
            "cwd": cwd,
            "timestamp": "2025-03-01T10:00:00Z",
            "message": {"role": role, "content": [{"type": "text", "text": text}]},
        }
        for id, role, text in messages
    )
    return write(f"{session}.jsonl", "".join(json.dumps(record) + "\n" for record in records))


def write(name, text, year=2024):
    path = Path("files", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    os.utime(path, (datetime(year, 6, 1, tzinfo=UTC).timestamp(),) * 2)
    return path


def imported(*arguments):
    return run_json("import", "files", *arguments, "--no-embed")


def token(mark):
    return "ghp_" + f"{mark}Zq8Xw3Lm9Rt2Vb7Nc4Kd6Hs1Jf5Gp0YaBcDe"[:36]


@needs_data
def test_real_transcripts_are_found_by_meaning_and_cite_their_message(memory):
    assert run_json("import", DATA / "samples/claude-code/projects")["pending_embeddings"] == 0

    hits = run_json("search", "drawbacks of splitting documentation into two folders", "--limit", "3")["results"]
    (hit, *_) = [hit for hit in hits if "weak points" in hit["text"]]

    cited = memory.fetch(hit["citation"])
    lines = Path(cited["fields"]["path"]).read_text(encoding="utf-8").splitlines()
    (message,) = [record for record in map(json.loads, lines) if record.get("uuid") == cited["locator"]]
    assert "weak points" in json.dumps(message["message"])
    assert cited["by"] == message["type"]


def test_reindex_makes_the_vectors_that_an_import_left_out():
    write("pets.txt", "Our dog needs a walk every morning.")
    write("tax.md", "Invoices are due by the end of the quarter.")
    imported()

    assert re.fullmatch(r"Embedded \d texts\.\nEvery text has its vector\.\n", run("reindex").stdout)

    with Memory() as memory:
        assert texts(memory.search("puppy exercise", limit=1)) == ["Our dog needs a walk every morning."]


def test_a_grown_or_forked_transcript_adds_only_what_is_new(memory):
    path = transcript("first", QUEUE)
    assert imported(path)["files"] == 1

    transcript("first", [*QUEUE, ("m3", "user", "Add retries.")])
    transcript("fork", [*QUEUE, ("m4", "user", "Try Redis after all.")])
    assert imported()["passages"] == 2

    again = imported()
    assert (again["unchanged"], "batch" in again) == (2, False)
    assert memory.status()["counts"]["passage"] == 4


def test_an_edited_document_keeps_its_other_passages_and_dates_the_new_one(memory):
    write("plan.md", "# Queue\n\nWe use Redis.\n\n# Hosting\n\nWe rent a server.\n", year=2023)
    imported()
    (hosting,) = memory.search("rent a server", kinds=["passage"], limit=1)["results"]

    write("plan.md", "# Queue\n\nWe use Postgres.\n\n# Hosting\n\nWe rent a server.\n", year=2025)
    assert imported()["passages"] == 1

    hits = {hit["locator"]: hit for hit in memory.search("queue hosting", kinds=["passage"])["results"]}
    assert "Postgres" in hits["Queue"]["text"]
    assert hits["Queue"]["at"].startswith("2025")
    assert (hits["Hosting"]["id"], hits["Hosting"]["at"][:4]) == (hosting["id"], "2023")


def test_an_edited_documents_title_is_followed(memory):
    write("plan.md", "# Draft plan\n\nWe rent a server.\n")
    imported()
    (before,) = memory.search(kinds=["source"])["results"]

    write("plan.md", "# Final plan\n\nWe rent a server.\n", year=2025)
    imported()

    (after,) = memory.search(kinds=["source"])["results"]
    assert (before["title"], after["title"], after["id"]) == ("Draft plan", "Final plan", before["id"])
    assert [hit["title"] for hit in memory.search("rent a server")["results"]] == ["Final plan"]


def test_an_import_is_undone_by_its_batch_and_can_be_made_again(memory):
    transcript("first", QUEUE)
    write("note.md", "Backups run at night.")
    report = run("import", "files", "--no-embed").stdout
    assert "Read 2 files: 3 new passages in 2 sources" in report

    run(*report.partition("Undo with: erstwhile ")[2].split())
    assert texts(memory.search("Postgres backups")) == []

    assert imported("--project", "GLOBAL")["passages"] == 3
    assert memory.status()["projects"] == ["global"]


@pytest.mark.slow
def test_no_part_of_a_secret_reaches_the_home_or_the_report(home):
    write(f"{token('LEAKa')}.md", "Otters hold hands.")
    write(f"{token('LEAKb')}.md", "Badgers dig.")
    write("header.md", f"---\ntitle: Key {token('LEAKc')}\ntags: [{token('LEAKd')}]\n---\n# {token('LEAKe')}\nText.")
    card = "Please charge the order for the new laptops to the company card 4111 1111 1111 1111 today"
    transcript("order", [("m1", "user", card)], cwd=f"/gone/{token('LEAKf')}")
    scan = write(f"{token('LEAKg')}.pdf", "%PDF-1.4")

    done = run("import", "files", scan, "--no-embed", "--json", check=False)
    refused = run("import", "files", "--project", token("LEAKh"), check=False)

    assert json.loads(done.stdout)["redacted"] == 5
    assert "A credential is never stored: `project`" in refused.stderr
    everything = b"".join(bytes_of(path) for path in home.rglob("*") if path.is_file())
    everything = (everything + (done.stdout + done.stderr + refused.stderr).encode()).lower()
    assert b"leak" not in everything
    assert b"4111 1111" not in everything
    # The two files whose names differ only in the secret don't overwrite each other.
    assert imported()["unchanged"] == 4


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_other_files_are_counted_in_a_folder_and_reported_when_named():
    write("note.md", "Backups run at night.")
    write("empty.md", "")
    write("script.py", "import os\n")
    scan = write("scan.pdf", "%PDF-1.4")
    Path("dangling.md").symlink_to("nowhere")

    done = run("import", "files", scan, "dangling.md", "--no-embed", "--json", check=False)

    reply = json.loads(done.stdout)
    assert (done.returncode, reply["sources"]) == (1, 1)
    assert reply["skipped"] == {"files of other formats": 1, "files with nothing to keep": 1}
    assert [Path(failure["path"]).name for failure in reply["failed"]] == ["scan.pdf", "dangling.md"]
    cause = "scan.pdf as PDF: it is damaged" if find_spec("markitdown") else 'pip install ".[markitdown]"'
    assert cause in " ".join(done.stderr.split())


def test_a_mistyped_path_imports_nothing(memory):
    write("note.md", "Backups run at night.")

    assert "No such file or folder: flies" in run("import", "files", "flies", check=False).stderr
    assert memory.status()["counts"]["source"] == 0
