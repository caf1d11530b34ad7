"""What one `remember` costs the database.

Statements are counted at the connection, in the caller's thread: each `run`, and each `run_many` that has rows.
A transaction's BEGIN and COMMIT are not among them; transactions are counted where they are opened.
"""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from erstwhile.model.errors import Refused, Unavailable
from erstwhile.recall.index.pairs_by_vector import SentenceSketches
from tests.writing.reviewing import lives_in


@dataclass
class Cost:
    transactions: int = 0
    statements: list = field(default_factory=list)


@contextmanager
def counting(memory):
    database = memory.session.space().database
    with database.reading() as connection:
        kind = type(connection)
    cost = Cost()
    caller = threading.current_thread()
    run, run_many = kind.run, kind.run_many
    in_batch = False

    def counted_run(connection, sql, *values):
        if threading.current_thread() is caller and not in_batch and "BEGIN" not in sql and sql != "COMMIT":
            cost.statements.append(sql)
        return run(connection, sql, *values)

    def counted_run_many(connection, sql, rows):
        nonlocal in_batch
        rows = list(rows)
        if threading.current_thread() is not caller or not rows:
            run_many(connection, sql, rows)
            return
        cost.statements.append(sql)
        in_batch = True  # PostgreSQL sends a batch of one through `run`
        run_many(connection, sql, rows)
        in_batch = False

    def counted(begin):
        def begin_counted(*args, **options):
            if threading.current_thread() is caller:
                cost.transactions += 1
            return begin(*args, **options)

        return begin_counted

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kind, "run", counted_run)
        patch.setattr(kind, "run_many", counted_run_many)
        patch.setattr(database, "reading", counted(database.reading))
        patch.setattr(database, "writing", counted(database.writing))
        yield cost


@pytest.fixture
def model(memory):
    embedder = memory.session.embeddings.model.get(wait=None)
    memory.remember([{"text": "The build uses Webpack for bundling."}, lives_in("Lisbon", valid_from="2020")])
    return embedder


def backlog(memory):
    with memory.session.space().view() as view:
        return view.index.backlog()


def test_without_the_pair_judge_a_sentence_is_stored_and_compared_in_one_transaction(memory, model):
    memory.session.embeddings.judging.model.is_on = False
    with counting(memory) as cost:
        (stored,) = memory.remember([{"text": "The build uses Vite for bundling."}])["memories"]

    assert [similar["text"] for similar in stored["similar"]] == ["The build uses Webpack for bundling."]
    assert cost.transactions == 1
    assert 20 < len(cost.statements) <= 35, cost.statements
    assert backlog(memory) == 0


def test_a_close_pair_is_judged_after_the_write_and_stored_in_a_second_one(memory, model):
    with counting(memory) as cost:
        (stored,) = memory.remember([{"text": "The build uses Vite for bundling."}])["memories"]

    assert [similar["text"] for similar in stored["similar"]] == ["The build uses Webpack for bundling."]
    assert cost.transactions == 3  # the last one reads
    assert 20 < len(cost.statements) <= 50, cost.statements


def test_a_close_pair_that_the_screen_rules_out_takes_no_second_transaction(memory, model):
    memory.remember([{"text": "What a lovely hike that was! Did you see the view from the top of the mountain?"}])
    with counting(memory) as cost:
        memory.remember([{"text": "That sounds wonderful. I love hiking in the mountains, it is so peaceful."}])

    assert cost.transactions == 1
    assert 20 < len(cost.statements) <= 35, cost.statements


def test_a_triple_succeeds_another_in_one_transaction(memory, model):
    with counting(memory) as cost:
        (stored,) = memory.remember([lives_in("Porto", valid_from="2025")])["memories"]

    assert memory.fetch(stored["ended"][0])["text"] == "Ana lives in Lisbon"
    assert cost.transactions == 1
    assert 20 < len(cost.statements) <= 40, cost.statements
    assert backlog(memory) == 0


@pytest.mark.parametrize(
    "item",
    [
        {"text": "Use pnpm.", "type": "decision", "tags": ["tooling"], "fields": {"rationale": "It is faster."}},
        {"text": "It listens there.", "subject": "Gateway", "relation": "port", "value": "8080", "about": ["Ops"]},
        {"kind": "note", "title": "Releases", "text": "# Steps\n\nTag it.\n\n# Rollback\n\nRevert the tag."},
        {"kind": "entity", "title": "Bramble", "text": "The billing service.", "aliases": ["billing-api"]},
    ],
)
def test_the_texts_of_other_shapes_are_foreseen_too(memory, model, item):
    with counting(memory) as cost:
        memory.remember([item])

    assert cost.transactions == 1
    assert backlog(memory) == 0


def test_the_model_runs_outside_the_lock_and_sees_no_secret_or_private_text(memory, model, monkeypatch):
    seen = []
    embed = model.embed

    def watched(texts):
        seen.extend((text, cost.transactions) for text in texts)
        return embed(texts)

    monkeypatch.setattr(model, "embed", watched)
    with counting(memory) as cost:
        memory.remember([{"text": "Herons stand still.<private> Bo told me.</private>"}])
        with pytest.raises(Refused, match="credential"):
            memory.remember([{"text": "Geese fly south."}, {"text": "The token is ghp_" + "a1B2c3" * 6}])

    assert seen == [("Herons stand still.", 0)]


def test_a_write_is_kept_when_its_vectors_cannot_be_stored(memory, model, monkeypatch):
    def fail(*_, **__):
        raise Unavailable("The sketches are damaged.")

    monkeypatch.setattr(SentenceSketches, "pair", fail)
    before = memory.status()["counts"]["change"]

    reply = memory.remember([{"text": "The build uses Vite for bundling."}])

    assert "The sketches are damaged." in reply["warning"]
    assert [similar["text"] for similar in reply["memories"][0]["similar"]] == ["The build uses Webpack for bundling."]
    assert memory.status()["counts"]["change"] == before + 1
    assert backlog(memory) == 1
