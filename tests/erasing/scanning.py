"""Looks for erased text as someone with the disk would."""

import struct
from contextlib import closing

import apsw

from erstwhile.model.terms import terms
from erstwhile.recall import postings
from tests.driving import bytes_of


def holding(home, word):
    forms = {form.encode() for form in (word, word.lower(), *terms(word)) if len(form) > 5}
    files = ((path.name, bytes_of(path)) for path in home.rglob("*") if path.is_file())
    return sorted(name for name, content in files if any(form in content for form in forms))


def sql(home, query, *values):
    with closing(apsw.Connection(str(home / "spaces" / "default.db"))) as connection:
        return connection.execute(query, values).fetchall()


def is_posted(home, word):
    """Whether the keyword index holds the word's hash, under any entry."""
    bucket, hashed = postings.address(terms(word)[0])
    fresh = b"".join(block for (block,) in sql(home, "SELECT block FROM fresh_postings"))
    sealed = b"".join(block for (block,) in sql(home, "SELECT block FROM postings WHERE key % 2048 = ?", bucket))
    found = [posting for its, posting in struct.iter_unpack("<HQ", fresh) if its == bucket]
    found += [posting for (posting,) in struct.iter_unpack("<Q", sealed)]
    return any(posting >> postings.HASH_SHIFT == hashed for posting in found)
