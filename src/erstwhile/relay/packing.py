"""Makes what a reader found ready to leave the machine: scrubbed, and in parcels that a request can hold."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from erstwhile.importing.keeping import with_distinct_origin
from erstwhile.importing.routing import Found
from erstwhile.model.identity import digest
from erstwhile.model.material import Material, Part
from erstwhile.model.replies import Reply, compact
from erstwhile.model.secrets import scrub
from erstwhile.writing.ingest import redact

# Proxies often take no more than a megabyte, and give up on a request that takes long.
_USUAL_BYTES = 900_000
_ENVELOPE_BYTES = 300


def request_bytes(limit: int) -> int:
    """What to put into one request. A single document or message may be larger, up to the server's limit."""
    return min(_USUAL_BYTES, limit - _ENVELOPE_BYTES)


def size(value: Any) -> int:
    return len(compact(value).encode()) + 1


def part_key(material: Material, part: Part) -> str:
    """A message without an id of its own would be stored again whenever it is sent again."""
    return part.origin or digest(material.origin, part.locator, part.speaker, str(part.at), part.text)


def parcels(found: Found, limit: int) -> Iterator[Reply]:
    """A conversation only grows, so it can go in runs. A document is replaced whole, so it can't."""
    material, redacted = redact(with_distinct_origin(found.material))
    if not material.parts:  # all of it was private
        return
    label = {name: getattr(material, name) for name in ("origin", "type", "title", "at", "publisher", "tags", "fields")}
    label |= {"space": found.space, "project": scrub(found.project).text, "redacted": redacted}
    if material.type != "conversation":
        yield label | {"parts": [*map(_sent, material.parts)]}
        return
    messages = (_sent(replace(part, origin=part_key(material, part))) for part in material.parts)
    for run in _runs(messages, request_bytes(limit) - size(label | {"parts": []})):
        yield label | {"parts": run}


def _sent(part: Part) -> Reply:
    origin = scrub(part.origin).text
    return {"text": part.text, "locator": part.locator, "speaker": part.speaker, "at": part.at, "origin": origin}


def _runs(messages: Iterable[Reply], room: int) -> Iterator[list[Reply]]:
    run: list[Reply] = []
    used = 0
    for message in messages:
        if (used := used + size(message)) > room and run:
            yield run
            run, used = [], size(message)
        run.append(message)
    if run:
        yield run
