import json

import pytest

from tests.driving import run, run_json

pytestmark = pytest.mark.slow_on_postgres


def node(id, label, **properties):
    labels = ["Entity", label]
    return {"n": {"id": id, "labels": labels, "created_at": "2025-02-01T09:00:00.000Z", **properties}, "labels": labels}


def edge(source, type, target, **props):
    return {"from": source, "type": type, "props": props, "to": target}


def backup(status="unprocessed"):
    signal = {"concrete_data": "Reviews wait three days.", "interpretation": "In March", "source_type": "reported"}
    return {
        "exportedAt": "2025-04-01T00:00:00.000Z",
        "nodes": [
            node("a", "Agent", name="Ana", agent_type="person"),
            node("r", "Role", name="Reviewer"),
            node("t", "Agent", name="Team", agent_type="guild"),
            node("c", "Constraint", name="Small diffs", content="Small diffs get read.", constraint_type="belief"),
            node("n1", "Need", name="Time", content="Time to read."),
            node("n2", "Need", name="Time", content="Time to answer."),
            node("s", "Signal", content="Reviews wait three days. In March", status=status, **signal),
        ],
        "relationships": [
            edge("a", "FILLS", "r"),
            edge("r", "PURPOSE", "t", purpose_type="change"),
            edge("c", "GOVERNS", "r"),
            edge("r", "CONTAINS", "n1", order="10"),
            edge("r", "CONTAINS", "n2", order="9"),
            edge("s", "SIGNALS", "r"),
            edge("s", "OBSERVED_BY", "gone"),
        ],
    }


def bring(tmp_path, content):
    (tmp_path / "saved.json").write_text(json.dumps(content, indent=2))
    return run_json("import", tmp_path / "saved.json", "--no-embed")


def test_a_backup_becomes_a_frame_under_todays_names(memory, tmp_path):
    bring(tmp_path, backup())

    frame = json.dumps(memory.explore("Ana", view="frame"))
    assert all(words in frame for words in ("transform", "Small diffs", "Reviews wait three days."))
    assert frame.index("Time to answer.") < frame.index("Time to read.")
    constraint = memory.fetch("Small diffs")
    assert (constraint["fields"]["constraint_type"], constraint["at"][:10]) == ("understanding", "2025-02-01")
    assert memory.fetch("Team")["fields"] == {"imported_agent_type": "guild"}


def test_a_signal_follows_a_later_backup_and_stays_one(memory, tmp_path):
    bring(tmp_path, backup())
    bring(tmp_path, backup(status="dismissed"))

    [signal] = memory.search(types=["signal"])["results"]
    fields = memory.fetch(signal["id"])["fields"]
    assert (fields["context"], fields["how_observed"], fields["status"]) == ("In March", "reported", "dismissed")


def test_a_backup_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "saved.json").write_text(json.dumps(backup())[:-40])

    done = run("import", tmp_path / "saved.json", check=False)
    assert done.returncode != 0
    assert "isn't valid JSON" in done.stderr + done.stdout
