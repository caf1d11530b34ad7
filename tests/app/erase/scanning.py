"""Looks for erased text as someone with the disk would."""

import struct

from erstwhile.model.text.terms import terms
from erstwhile.recall.index import postings
from erstwhile.system.settings import load_settings
from tests import engines
from tests.driving import bytes_of, in_store


def holding(home, *words):
    forms = {form.encode() for word in words for form in (word, word.lower(), *terms(word)) if len(form) > 5}
    files = ((path.name, bytes_of(path)) for path in home.rglob("*") if path.is_file())
    return sorted(name for name, content in files if any(form in content for form in forms)) + _on_server(forms)


def _on_server(forms):
    """Every file of the database: its tables, long values, indexes and catalogue. The WAL lies elsewhere."""
    if not (url := load_settings().database_url):
        return []
    engines.sql(url, "CHECKPOINT")
    holds = " OR ".join(f"position('\\x{form.hex()}' IN content) > 0" for form in forms) or "false"
    found = f"""
        SELECT coalesce(pg_filenode_relation(0, split_part(name, '_', 1)::oid)::text, name)
        FROM (SELECT 'base/' || oid AS folder FROM pg_database WHERE datname = current_database()) AS ours,
            pg_ls_dir(folder) AS name, pg_read_binary_file(folder || '/' || name, 0, 1 << 27, true) AS content
        WHERE {holds}
    """
    return sorted(name for (name,) in engines.sql(url, found))


def is_posted(word):
    """Whether the keyword index holds the word's hash, under any entry."""
    bucket, hashed = postings.address(terms(word)[0])
    fresh = b"".join(block for (block,) in in_store("SELECT block FROM fresh_postings"))
    sealed = b"".join(block for (block,) in in_store("SELECT block FROM postings WHERE key % 2048 = ?", bucket))
    found = [posting for its, posting in struct.iter_unpack("<HQ", fresh) if its == bucket]
    found += [posting for (posting,) in struct.iter_unpack("<Q", sealed)]
    return any(posting >> postings.HASH_SHIFT == hashed for posting in found)
