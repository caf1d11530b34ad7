import json
import shutil

import pytest

from erstwhile.files.readers.memories.epimemer import SECTIONS
from tests.driving import DATA, needs_data, run

pytestmark = pytest.mark.slow_on_postgres


def node(id, content, type="fact", **more):
    row = {"id": id, "content": content, "source_id": "s", "status": "active", "judged_by": {"agent_id": "j"}}
    return {"node_type": type, "node": row | {"created_at": "2025-01-01T00:00:00+00:00"} | more}


def edge(source, type, target, **more):
    return {"src_id": source, "type": type, "dst_id": target, **more}


def since(year):
    start = {"instant_kind": "precise", "at": f"{year}-01-01T00:00:00+00:00"}
    return [{"start": start, "end": {"instant_kind": "unknown"}}]


ROWS = {
    "documents": [{"id": "d", "source": "Harbour notes", "content": "On the harbour."}],
    "segments": [{"id": "s", "source_id": "d", "text": "On the harbour.", "span_start": 0}],
    "agents": [{"id": "j", "name": "Jo"}],
    "metacontexts": [{"id": "the-real", "content": "Reality"}, {"id": "m", "content": "Saga"}],
    "nodes": [
        node("p", "Courier", "topic"),
        node("old", "Ida is pilot", status="historical"),
        node("new", "Max is pilot", value={"importance": 0.8}),
        node("so", "Ask Ida about tides", "inference"),
        node("typo", "There are 2 piers", status="corrected"),
        node("fixed", "There are 5 piers"),
        node("late", "Five boats can moor", "inference"),
        node("twin", "Max is pilot", status="archived"),
        node("tale", "A seal is pilot"),
    ],
    "edges": [
        edge("d", "related", "p", label="published_by"),
        edge("old", "sourced_from", "d", validity=since(1990)),
        edge("new", "sourced_from", "d", validity=since(2005)),
        edge("old", "temporally_followed_by", "new"),
        edge("old", "supports", "so"),
        edge("old", "evidence_superseded", "so"),
        edge("fixed", "supports", "late"),
        edge("typo", "superseded_by", "fixed"),
        edge("fixed", "sourced_from", "d"),
        edge("tale", "has_metacontext", "m"),
        edge("new", "variant_of", "tale"),
        edge("new", "contradiction", "fixed", retired_at="2025-02-01T00:00:00+00:00"),
    ],
}


def export(folder, **changes):
    folder.mkdir()
    for name in SECTIONS:
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS.get(name, ())))
    counts = {name: len(ROWS.get(name, ())) for name in SECTIONS}
    manifest = {"format_version": 1, "epimemer_version": "0.4.1", "counts": counts}
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))
    return folder


def claims(memory, **filters):
    return {hit["text"]: hit for hit in memory.search(kinds=["claim"], limit=100, **filters)["results"]}


def test_an_export_keeps_its_history_and_comes_in_once(memory, tmp_path):
    folder = export(tmp_path / "graph")
    run("import", shutil.make_archive("graph", "gztar", folder), "--no-embed", "--trust")
    found = claims(memory, statuses=["current", "past"])

    assert {text: (hit["status"], hit.get("labels")) for text, hit in found.items()} == {
        "Ida is pilot": ("past", None),
        "Max is pilot": ("current", None),
        "Ask Ida about tides": ("current", ["stale"]),
        "There are 5 piers": ("current", None),
        "Five boats can moor": ("current", None),
    }
    assert "Ida is pilot" in claims(memory, valid_at="2000")
    assert memory.fetch(found["There are 5 piers"]["id"] + "@1")["text"] == "There are 2 piers"
    pilot = memory.fetch(found["Max is pilot"]["id"])
    assert (pilot["by"], pilot["importance"]) == ("Jo", 0.8)
    assert all(words in json.dumps(pilot) for words in ("Courier", "A seal is pilot"))
    assert list(claims(memory, worlds=["saga"])) == ["A seal is pilot"]

    changes = memory.log()
    run("import", folder, "--no-embed", "--trust")
    assert memory.log() == changes


@pytest.mark.parametrize(
    ("changes", "cause"), [({"format_version": 2}, "version is 2"), ({"counts": {"documents": 3}}, "manifest counts 3")]
)
def test_a_newer_or_incomplete_export_is_refused_whole(memory, tmp_path, changes, cause):
    done = run("import", export(tmp_path / "graph", **changes), check=False)

    assert done.returncode != 0
    assert cause in done.stderr + done.stdout
    assert not memory.search()["results"]


@needs_data
def test_an_export_that_epimemer_wrote(memory):
    run("import", DATA / "samples" / "epimemer" / "sample.epimemer.tar.gz", "--no-embed")

    found = claims(memory)
    assert "disputed" in found["The bridge is stone"]["labels"]
    assert not {"The bridge is made of stone", "Scrap note", "The river has 3 locks"} & set(found)
    assert "1897-05-03" in json.dumps(memory.timeline())
    assert "the bad winter" in json.dumps(memory.timeline(timeline="Town"))
