"""Documents cut into passages by meaning."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile import Memory
from erstwhile.model.imports import Part
from erstwhile.model.text.passages import cuts_at_drops, pieces_of, sentence_ends
from tests.driving import run_json

pytestmark = pytest.mark.slow_on_postgres

BREAD = (
    "Sourdough bread needs a lively starter and strong flour. Mix the flour with water and let the dough rest. "
    "Fold the dough every half hour while it rises. Shape the loaf and proof it overnight in a basket. "
    "Score the loaf just before it goes into the oven. Bake the bread under a lid until the crust is dark. "
    "Let the loaf cool before you slice the bread. "
)
DATABASE = (
    "Postgres streams its write-ahead log to each replica. A replica replays the log and serves read queries. "
    "Replication lag grows when the primary database is busy. A replication slot keeps log segments for a replica. "
    "Promote a replica when the primary database server fails. Clients then reconnect to the new primary database. "
    "Test the database failover before you need it. Monitor each replica with a query on the primary. "
    "Synchronous replication makes each commit wait for a replica. Vacuum on the primary may cancel replica queries. "
)
BIRDS = (
    "Swallows migrate south when the insects grow scarce. The birds gather on wires before the long flight. "
    "Flocks of swallows cross the Sahara in a few days. Young birds find the migration route without their parents. "
    "In spring the swallows return to the same nests. Ringing birds has shown how far they migrate."
)
DOCUMENT = BREAD + DATABASE + BIRDS


@pytest.fixture
def by_meaning(home, tmp_path):
    home.mkdir()
    (home / "config.toml").write_text('cutting = "meaning"')
    (tmp_path / "mixed.txt").write_text(DOCUMENT)


@pytest.fixture
def no_model(tmp_path):
    return {"ERSTWHILE_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}


def passages(memory, **arguments):
    return [memory.fetch(passage["id"])["text"] for passage in memory.ingest(**arguments)["passages"]]


def test_a_document_is_cut_where_its_subject_changes_and_a_message_is_not(by_meaning):
    with Memory() as memory:
        memory.search("Loads the model.")

        assert passages(memory, text=DOCUMENT)[0] == BREAD
        assert passages(memory, title="Chat", messages=[{"text": DOCUMENT}])[0] != BREAD


@pytest.mark.slow
def test_an_unchanged_document_adds_nothing_with_or_without_the_model(by_meaning, no_model, home):
    assert "warning" not in run_json("import", "mixed.txt")
    assert run_json("search", "sourdough")["results"][0]["text"].strip() == BREAD.strip()

    again = run_json("import", "mixed.txt", env=no_model)
    assert again["unchanged"] == 1 and "warning" not in again
    (home / "config.toml").unlink()
    assert run_json("import", "mixed.txt")["unchanged"] == 1


@pytest.mark.slow
def test_without_a_model_paragraphs_decide_and_their_passages_stay(by_meaning, no_model):
    reply = run_json("import", "mixed.txt", "--no-embed", env=no_model)

    assert reply["passages"] == 2 and "Cut by paragraphs" in reply["warning"]
    assert run_json("import", "mixed.txt")["unchanged"] == 1


@given(
    st.lists(st.sampled_from([BREAD, "Short. ", "\n\n", " " * 700, "x" * 1500, "猫だ。"]), max_size=20), st.randoms()
)
def test_cutting_by_meaning_loses_nothing_and_keeps_the_bounds(chunks, random):
    text = "".join(chunks) + "End"
    ends = sentence_ends(text)

    pieces = pieces_of(Part(text, cuts=cuts_at_drops(text, ends, [random.random() for _ in ends])))

    assert "".join(pieces) == text
    assert all(0 < len(piece.strip()) <= 1170 for piece in pieces)
