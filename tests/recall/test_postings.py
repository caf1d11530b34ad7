"""The keyword index against a naive one, through everything that can happen to it."""

import random
import subprocess
import sys
from collections import Counter, defaultdict
from contextlib import suppress

import pytest

from erstwhile.app.tools.search import search
from erstwhile.model.requests.reads import Search
from erstwhile.model.text.terms import terms
from erstwhile.recall.index import arrays, embedding, posting_lists, postings
from tests.driving import run
from tests.recall.talking import open_session, say

# More words than buckets, so that buckets are shared.
WORDS = ["the", "and", "C++", "東京都", "foo.bar-baz", "cafés", *(f"w{number}" for number in range(3_000))]
OFTEN = [1 / rank for rank in range(1, len(WORDS) + 1)]
WRITER = """
import sys
from erstwhile.recall.index import postings
from tests.recall.talking import open_session, say
postings.SEGMENT_ENTRIES = 16
postings.SEGMENTS_MERGED = 4
session = open_session()
for number, line in enumerate(sys.argv[2:]):
    say(session, f"{sys.argv[1]} {number}", line.split("|"))
"""


@pytest.fixture
def session(monkeypatch):
    monkeypatch.setattr(postings, "SEGMENT_ENTRIES", 16)
    monkeypatch.setattr(postings, "SEGMENTS_MERGED", 4)
    opened = open_session()
    yield opened
    opened.close()


def some_texts(chance):
    def text():
        words = chance.choices(WORDS, OFTEN, k=chance.randint(1, 12))
        return chance.choices([" ".join(words), "?!", " ".join(words[:1] * 70)], [8, 1, 1])[0]

    return [text() for _ in range(chance.choice([1, 1, 2, 5, 16, 40]))]


def fail_after_indexing(session, monkeypatch, texts):
    add = postings.add

    def add_and_fail(*arguments):
        add(*arguments)
        raise RuntimeError

    with monkeypatch.context() as patch, suppress(RuntimeError):
        patch.setattr(postings, "add", add_and_fail)
        say(session, "lost", texts)


def assert_agrees(space, view, said, latest=None):
    """`said` is every text that was committed, in any order. With `latest`, only its terms and the common are read."""
    entries = view.index.entries(list(range(1, view.index.next_key())))
    assert Counter(entry.text for entry in entries.values()) == Counter(said)
    sought = {"absent", *terms(" ".join([*WORDS[:50], *(said if latest is None else latest)]))}
    naive = defaultdict(list)
    for key, entry in sorted(entries.items()):
        for term, count in Counter(terms(entry.text)).items():
            naive[term].append((key, min(count, postings.MOST_OFTEN)))
    snapshot = space.index_arrays.snapshot(view)
    for term in sought:
        # Another reader may have shown the arrays later entries, which this view's mask would hide.
        found = zip(*snapshot.postings(view.index, [term])[term], strict=True)
        assert [(key, count) for key, count in found if snapshot["since"][key] <= view.position] == naive[term], term


def assert_agrees_now(session, said, latest=None):
    with session.space().view() as view:
        assert_agrees(session.space(), view, said, latest)


@pytest.mark.parametrize("seed", range(3))
def test_postings_agree_with_a_naive_index_across_seals_and_rollbacks(session, monkeypatch, seed):
    chance, said = random.Random(seed), []
    for step in range(25):
        texts = some_texts(chance)
        if chance.random() < 0.3:
            fail_after_indexing(session, monkeypatch, texts)
        else:
            say(session, str(step), texts)
            said += texts
        if chance.random() < 0.5:
            assert_agrees_now(session, said, texts)

    assert_agrees_now(session, said)
    with session.space().view() as view:
        assert view.index.blocks.segments()[0] == 4  # the first four are one


def test_what_only_a_large_space_does_changes_no_answer(session, monkeypatch):
    chance, said = random.Random(0), []
    for step in range(10):
        texts = some_texts(chance)
        say(session, str(step), texts)
        said += texts
    embedding.catch_up(session.space(), session.embeddings.model.get(wait=None), lambda _: True)
    request = Search(query=" ".join(WORDS[:3]), explain=True)
    usual = search(session, [session.space()], request).as_reply()

    monkeypatch.setattr(arrays, "_SCANNED_APART", 1)
    monkeypatch.setattr(arrays, "_KEPT_ORIGINS", 5)
    monkeypatch.setattr(posting_lists, "_SMALL_BUCKET", 0)
    monkeypatch.setattr(posting_lists, "_KEPT_BYTES", 3_000)
    session.space().index_arrays = arrays.IndexArrays()

    assert usual["results"]
    for _ in range(2):
        assert search(session, [session.space()], request).as_reply() == usual
        assert_agrees_now(session, said)


def test_an_open_snapshot_keeps_its_postings_while_others_seal_and_read(session):
    chance, said = random.Random(0), []
    for step in range(10):
        texts = some_texts(chance)
        with session.space().view() as earlier:
            say(session, str(step), texts)
            assert_agrees_now(session, said + texts, texts)
            assert_agrees(session.space(), earlier, said)
        said += texts


def test_a_search_under_way_is_not_led_to_a_message_that_came_after_it(session):
    say(session, "talk", ["Which city?"])
    with session.space().view() as view:
        snapshot = session.space().index_arrays.snapshot(view)

    say(session, "talk", ["Porto."])
    assert_agrees_now(session, ["Which city?", "Porto."])

    assert snapshot["next"].max() < snapshot.size


@pytest.mark.slow
def test_a_reader_follows_the_writes_of_several_processes(session, request):
    chance = random.Random(1)
    scripts = [[some_texts(chance) for _ in range(8)] for _ in range(3)]
    say(session, "first", ["the start"])
    assert_agrees_now(session, ["the start"])

    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, str(name), *map("|".join, script)], cwd=request.config.rootpath)
        for name, script in enumerate(scripts)
    ]

    assert [writer.wait(120) for writer in writers] == [0, 0, 0]
    assert_agrees_now(session, ["the start", *(text for script in scripts for texts in script for text in texts)])


def test_a_reader_follows_a_full_reindex_by_another_process(session):
    chance, said = random.Random(2), []
    while len(said) < 40:
        say(session, str(len(said)), texts := some_texts(chance))
        said += texts
    assert_agrees_now(session, said)

    run("reindex", "--full")
    assert_agrees_now(session, said)
    say(session, "later", ["the end"])

    assert_agrees_now(session, [*said, "the end"])
