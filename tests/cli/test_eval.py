import json

import pytest

from tests.driving import run, run_json, store

pytestmark = pytest.mark.slow_on_postgres


@pytest.fixture
def questions(memory):
    queue = store(memory, "Background jobs are queued in Postgres.")
    store(memory, "Warm the pot first.", kind="note", title="Tea")
    return [
        {"query": "where do async tasks wait?", "expected": [queue["citation"]]},
        {"query": "how do I brew tea?", "expected": ["tea", "words that nothing holds"]},
        {"query": "queue", "expected": "queued in postgres", "kinds": ["note"]},
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_scores_ids_titles_and_quotes(questions, tmp_path, encoding):
    file = tmp_path / "questions.jsonl"
    file.write_bytes("\r\n\r\n".join(map(json.dumps, questions)).encode(encoding))

    reply = run_json("eval", file)

    assert (reply["recall"], reply["mrr"]) == (0.5, 0.667)
    assert [case.get("missed") for case in reply["cases"]] == [
        None,
        ["words that nothing holds"],
        ["queued in postgres"],
    ]


def test_it_fails_below_a_minimum_and_names_a_bad_line(questions, tmp_path):
    file = tmp_path / "questions.json"
    file.write_text(json.dumps(questions))
    done = run("eval", file, "--min-recall", 0.6, check=False)
    assert done.returncode == 1
    assert "3 questions: recall@10 50%" in done.stdout

    file.write_text(json.dumps(questions[0]) + '\n{"query": "tea"}')
    assert "line 2: A question needs `query` and `expected`" in run("eval", file, check=False).stderr
