"""How the graph of MCP's reference memory server is kept as records, by its reader and by its nine tools alike.

That server tells every spelling apart, and a memory takes `Ana` and `ana` for one name. So a record keeps what was
given in its field `spelling`, and one that would be taken for another gets a number: `ana (2)`. A spelling counts only
while the record still says the same, so that a later correction shows.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from erstwhile.model.identity import name_key, slug, text_key
from erstwhile.model.records import THING, Record

SPELLING = "spelling"

_SUFFIX = re.compile(r" ?\([^()]*\)$")
_NUMBER = re.compile(r" ?\(\d+\)$")


@dataclass(frozen=True, slots=True)
class Edge:
    """A relation as the reference server has it: three exact texts, whose ends need not be entities."""

    start: str
    end: str
    type: str

    def as_json(self) -> dict[str, str]:
        return {"from": self.start, "to": self.end, "relationType": self.type}


def numbered(text: str) -> Iterator[str]:
    """Yield a text, and then the same with (2), (3) and so on."""
    text = text.strip()
    if text:
        yield text
    for number in count(2):
        yield f"{text} ({number})".lstrip()


def numbered_relations(relation: str) -> Iterator[str]:
    """Yield a relation's name as it is stored, and then the same with _2, _3 and so on."""
    name = slug(relation) or "related_to"
    yield name
    for number in count(2):
        yield f"{name}_{number}"


def observation_text(title: str, observation: str) -> str:
    """Return an observation as a claim. "Uses cgo" means nothing alone, and would be one claim for all entities."""
    observation = observation.strip()
    return observation if observation.startswith(f"{title} ") else f"{title}: {observation}".rstrip()


def entity_spelling(title: str, stored_type: str, name: str, type: str) -> dict[str, Any]:
    """Return the fields that an entity needs to give its name and type back exactly."""
    if (title, stored_type) == (name, type):
        return {}
    return {SPELLING: {"name": name, "entityType": type}}


def observation_spelling(title: str, text: str, observation: str) -> dict[str, Any]:
    """Return the fields that a claim with this text needs to give an observation back exactly."""
    if text.removeprefix(f"{title}: ") == observation:
        return {}
    return {SPELLING: {"observation": observation}}


def spelled(record: Record, part: str) -> str | None:
    """Return one part of a record as it was given, if that was kept."""
    spelling = record.fields.get(SPELLING)
    text = spelling.get(part) if isinstance(spelling, dict) else None
    return text if isinstance(text, str) else None


def name_of(entity: Record, given: str | None) -> str:
    """Return the name that was given for an entity, or its title if it has been renamed since."""
    titles = (name_key(entity.title), name_key(_SUFFIX.sub("", entity.title)))
    return given if given is not None and name_key(given) in titles else entity.title


def type_of(entity: Record) -> str:
    given = spelled(entity, "entityType")
    if given is None and "imported_type" in entity.fields:  # the vocabulary keeps that type for claims
        given = str(entity.fields["imported_type"])
    return given if given is not None and entity.type in (slug(given), THING) else entity.type


def observation_of(claim: Record, title: str) -> str:
    """Return a claim as an observation of the entity with this title."""
    given = spelled(claim, "observation")
    texts = (text_key(claim.text), text_key(_NUMBER.sub("", claim.text)))
    if given is not None and text_key(observation_text(title, given)) in texts:
        return given
    return claim.text.removeprefix(f"{title}: ")


def relation_of(claim: Record) -> str:
    given = spelled(claim, "relationType")
    if given is None:
        return claim.relation
    name = next(numbered_relations(given))
    return given if re.fullmatch(rf"(imported_)?{re.escape(name)}(_\d+)?", claim.relation) else claim.relation
