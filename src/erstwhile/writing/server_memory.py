"""Words what is added to the reference server's graph as the memories of one `remember`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from erstwhile.model.identity import name_facet, name_key, slug, triple_text, wording_facet
from erstwhile.model.records import REAL, THING, Record, parse_citation
from erstwhile.model.server_memory import (
    SPELLING,
    Edge,
    entity_spelling,
    numbered,
    numbered_relations,
    observation_spelling,
    observation_text,
    spelled,
)
from erstwhile.recall.server_memory import Graph, is_created
from erstwhile.recall.state import merges
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View
from erstwhile.writing.commit import refuse_secrets
from erstwhile.writing.records import EARLIER_ITEM, is_named_by_a_claim


@dataclass(frozen=True, slots=True)
class _End:
    """The entity that an exact name stands for."""

    title: str
    id: str = ""  # none, if this call makes it

    @property
    def reference(self) -> str:
        return self.id or self.title


class Additions:
    """Gathers `memories`, worded so that none is taken for a record that the graph tells apart from it."""

    def __init__(self, view: View, graph: Graph, project: str) -> None:
        self.memories: list[dict[str, Any]] = []
        self._view = view
        self._project = project_name(view, project)
        self._ends = {
            name: _End(node.entity.title, node.entity.id) for name, node in graph.nodes.items() if node.entity
        }
        self._observed = {name: set(node.observations) for name, node in graph.nodes.items()}
        self._titles: set[str] = set()  # what this call has taken so far
        self._wordings: set[str] = set()
        self._triples: set[tuple[str, str, str]] = set()

    def add_entity(self, name: str, type: str) -> None:
        title = self._end(name).title
        declared = vocabulary(self._view).type(slug(type))
        fits = "entity" in (declared.kind or ["entity"]) and not any(spec.required for spec in declared.fields.values())
        stored_type = slug(type) if fits and slug(type) else THING
        fields = entity_spelling(title, stored_type, name, type)
        self.memories.append({"kind": "entity", "title": title, "type": stored_type, "fields": fields})

    def add_observations(self, name: str, observations: Iterable[str]) -> list[str]:
        """Add those that the entity lacks, and return them."""
        known = self._observed.setdefault(name, set())
        new = [observation for observation in dict.fromkeys(observations) if observation not in known]
        known.update(new)
        for observation in new:
            refuse_secrets({"observations": observation})  # the name before it may hide an assignment
            end = self._end(name)
            text = self._free_text(observation_text(end.title, observation), end)
            fields = observation_spelling(end.title, text, observation)
            if self._saying(text):  # it comes out of the archive, where it may be spelled otherwise
                fields = {SPELLING: {"observation": observation}}
            self.memories.append({"text": text, "about": [end.reference], "fields": fields})
        return new

    def add_relation(self, edge: Edge) -> None:
        start = self._end(edge.start)
        end = self._end(edge.end)
        relation = next(name for name in numbered_relations(edge.type) if self._is_free_triple(start, name, end))
        self._triples.add((start.reference, relation, end.reference))
        text = self._free_text(triple_text(start.title, edge.type, end.title), None)
        triple = {"subject": start.reference, "relation": relation, "object": end.reference}
        self.memories.append({"text": text, **triple, "fields": {SPELLING: edge.as_json()}})

    def _end(self, name: str) -> _End:
        if name not in self._ends:
            candidates = (self._titled(title, name) for title in numbered(name))
            self._ends[name] = next(filter(None, candidates))
            self._titles.add(name_key(self._ends[name].title))
        return self._ends[name]

    def _titled(self, title: str, name: str) -> _End | None:
        """Return an end with this title, unless that is another's. An entity that was only named so is taken over."""
        view = self._view
        if parse_citation(title) or EARLIER_ITEM.fullmatch(title) or name_key(title) in self._titles:
            return None
        found = view.with_facet(name_facet(REAL, title))
        holders = [entity for entity in found if entity.status != "retracted" or is_named_by_a_claim(view, entity)]
        if not holders:
            return _End(title)
        first, *others = holders
        if others or first.title != title or first.status != "active" or is_created(view, first):
            return None
        given = {spelled(claim, "from") for claim in view.records(subject=first.id, status="active")}
        given |= {spelled(claim, "to") for claim in view.records(object=first.id, status="active")}
        return _End(title, first.id) if given <= {name, None} else None

    def _is_free_triple(self, start: _End, relation: str, end: _End) -> bool:
        declared = vocabulary(self._view).relation(relation)
        if declared.subject or declared.object or any(spec.required for spec in declared.fields.values()):
            return False  # it takes only certain ends, and the reference server takes any
        if (start.reference, relation, end.reference) in self._triples:
            return False
        if not (start.id and end.id):
            return True
        subjects = merges.ids(self._view, start.id)
        objects = merges.ids(self._view, end.id)
        claims = self._view.records(subject=subjects, relation=relation, object=objects, status="active")
        return not any(SPELLING in claim.fields for claim in claims)

    def _free_text(self, sentence: str, about: _End | None) -> str:
        """Return the first form of a sentence that repeats no other claim. A relation's is `about` nothing."""
        for text in numbered(sentence):
            facet = self._facet(text)
            if facet not in self._wordings and not any(self._is_other(old, about) for old in self._saying(text)):
                break
        self._wordings.add(facet)
        return text

    def _is_other(self, claim: Record, about: _End | None) -> bool:
        """Tell whether a claim of the same wording is another thing, and not this one come back."""
        if about is None:
            return not claim.relation
        if claim.relation or claim.status != "archived":
            return True
        return any(end.id != about.id and end.status == "active" for end in merges.mentioned(self._view, claim))

    def _saying(self, text: str) -> list[Record]:
        return [claim for claim in self._view.with_facet(self._facet(text)) if claim.status != "retracted"]

    def _facet(self, text: str) -> str:
        return wording_facet(Record(kind="claim", type="fact", text=text, project=self._project))
