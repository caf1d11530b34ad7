import struct

import pytest

from erstwhile.recall.index import postings
from tests.driving import in_store, store

pytestmark = pytest.mark.sqlite


def posted_entries():
    fresh = b"".join(block for (block,) in in_store("SELECT block FROM fresh_postings"))
    return {posting >> postings.KEY_SHIFT & postings.KEY_MASK for _, posting in struct.iter_unpack("<HQ", fresh)}


def test_no_form_of_an_erased_word_stays_in_the_index(memory, erase):
    store(memory, "Die Boote liegen im Hafen.")
    kept = posted_entries()
    gone = store(memory, "Müllers Krankenakten liegen in 9fe12ab34c56d78e.")
    assert posted_entries() > kept

    erase(gone["id"])

    assert posted_entries() == kept
    assert memory.search("Boot", explain=True)["results"][0]["why"]["keywords"]
