"""`prompt`: the few memories that match a prompt strongly. A search ranks everything; here silence is the rule."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from erstwhile.clients.hooks.event import PROMPT_CHARS, Event, State, fenced
from erstwhile.model.records import Passage
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests.reads import Search
from erstwhile.model.text.casing import sentence_key
from erstwhile.model.text.terms import is_stop_term, query_terms, terms
from erstwhile.model.traces import stage
from erstwhile.recall import ties
from erstwhile.recall.audience import Audience
from erstwhile.recall.budget import Excerpts
from erstwhile.recall.hits import record_hit
from erstwhile.recall.index import embedding
from erstwhile.recall.projects import enclosing_projects
from erstwhile.recall.reach import Reach
from erstwhile.recall.search import found
from erstwhile.recall.search.fold import Match
from erstwhile.recall.search.query import Question, understand
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges, similar
from erstwhile.recall.state.citations import claims_from
from erstwhile.recall.view import View
from erstwhile.store.storage import storage_of
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.settings import Settings
from erstwhile.writing.spaces import open_space

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Embedder

_MODEL_WAIT = 2.0
_READ, _WEIGHED, _SHOWN = 60, 8, 3
_TEXT_CHARS = 400
# A strong match is very close in meaning, or close with some of the words, or has most of the words.
_VERY_CLOSE, _CLOSE, _NOT_FAR = 0.6, 0.45, 0.3
_SOME_WORDS, _MOST_WORDS = 2, 0.6
_LEAD = "The Erstwhile memory holds these, which may bear on this prompt. Its `fetch` tool gives each in full, by id."


def remind(settings: Settings, event: Event) -> str:
    name = event.space(settings)
    if not _is_telling(event.prompt) or name not in storage_of(settings).names():
        return ""
    space, state = open_space(settings, name), State(settings, event.session_id)
    with closing(space.database):
        enclosing = enclosing_projects(settings, event.cwd) if event.cwd else []
        context, told = reminder(space, EmbedderLoader(settings), event, state.told(), enclosing)
    state.note_told(told)
    return context


def reminder(
    space: Space, model: EmbedderLoader, event: Event, told: set[str], enclosing: Sequence[str] = ()
) -> tuple[str, list[str]]:
    """The context, and the ids of what it tells."""
    if not _is_telling(event.prompt):
        return "", []
    # A service is slow, and isn't sent every prompt unasked.
    with stage("load model"):
        embedder = None if model.remote else model.get(wait=_MODEL_WAIT, download=False)
    items = reminders(space, embedder, replace(event, prompt=event.prompt.strip()[:PROMPT_CHARS]), told, enclosing)
    ids = [one["id"] for item in items for one in (item, *item.get("newer", ()))]
    return fenced(_LEAD, items) if items else "", ids


def _is_telling(prompt: str) -> bool:
    return len(_words(query_terms(prompt.strip()[:PROMPT_CHARS]))) >= _SOME_WORDS


def reminders(
    space: Space, embedder: "Embedder | None", event: Event, told: set[str], enclosing: Sequence[str] = ()
) -> list[Reply]:
    with space.view() as view:
        with stage("understand") as understanding:
            question = understand(view, event.prompt)
            understanding.count(terms=len(question.terms))
        if embedder and embedding.matches(view.index, embedder.fingerprint):
            with stage("embed"):
                question = replace(question, vector=embedder.embed([question.text], query=True)[0])
        audience = Audience(view, Reach.of(view, event.project, enclosing), trusted_only=True)
        scope = _Scope(audience, event)
        matches = found(space, view, Search(query=event.prompt), question, event.project, audience.reach).hits
        pairs = (_with_current(audience, match, show()) for match, show in islice(matches, _READ))
        strong: dict[tuple[str, ...], Reply] = {}
        with stage("weigh") as weighing:
            for hit, matched in islice((pair for pair in pairs if scope.admits(pair[0])), _WEIGHED):
                if len(strong) < _SHOWN and any(_is_strong(view, question, one) for one in matched):
                    strong.setdefault(sentence_key(hit["text"]), hit)
            weighing.count(hits=len(strong))
        # What was told keeps its place, so that asking again doesn't dredge up weaker matches.
        return [_item(audience, hit, question) for hit in strong.values() if hit["id"] not in told]


def _with_current(audience: Audience, match: Match, hit: Reply) -> tuple[Reply, list[Reply]]:
    """The hit to tell, and the hits by which it is judged: a prompt that matches the old gets what replaced it."""
    view = audience.view
    if match.via:
        return hit, [hit, record_hit(view, match.via)]
    if match.passage and "outdated" in hit.get("labels", ()) and audience.is_told_passage(match.passage):
        return record_hit(view, audience.newer_than_passage(match.passage)[0]), [hit]
    return hit, [hit]


class _Scope:
    """What is current, may be told to this project, and is not already in this conversation."""

    def __init__(self, audience: Audience, event: Event) -> None:
        self._audience, self._view, self._session = audience, audience.view, event.session_id

    def admits(self, hit: Reply) -> bool:
        record = self._view.record(hit.get("source") or hit["id"])
        passage = _passage(self._view, hit)
        is_bare = record.kind == "entity" and not record.text
        holds = hit["status"] in ("current", "future") and "outdated" not in hit.get("labels", ())
        is_told = self._audience.is_told_passage(passage) if passage else self._audience.is_told(record)
        if is_bare or not (holds and is_told):
            return False
        return not (self._is_from_this_session(record.id) or self._was_made_here(record.id))

    def _is_from_this_session(self, id: str) -> bool:
        sources = filter(None, map(self._view.find, self._sources(id)))
        return bool(self._session) and any(source.fields.get("session") == self._session for source in sources)

    def _sources(self, id: str) -> Iterator[str]:
        cited = (self._view.passage(saying.passage) for saying in merges.sayings(self._view, id) if saying.passage)
        yield id
        yield from (passage.record for passage in cited if passage)

    def _was_made_here(self, id: str) -> bool:
        found = (ties.tie_of(self._view, saying) for saying in merges.sayings(self._view, id)[-_READ:])
        return any(tie.get("session") == self._session for tie in found)


def _words(found: list[str] | tuple[str, ...]) -> set[str]:
    return {term for term in found if not is_stop_term(term)}


def _is_strong(view: View, question: Question, hit: Reply) -> bool:
    wanted = _words(question.terms)
    shared = len(wanted.intersection(terms(f"{hit['title'] * (hit['kind'] != 'passage')} {hit['text'][:4_000]}")))
    has_most = shared >= max(_SOME_WORDS, _MOST_WORDS * len(wanted))
    if (closeness := _closeness(view, question, hit)) is None:
        return has_most
    return closeness >= (_NOT_FAR if has_most else _CLOSE if shared >= _SOME_WORDS else _VERY_CLOSE)


def _closeness(view: View, question: Question, hit: Reply) -> float | None:
    """None where either side has no vector."""
    from erstwhile.recall.index import arrays

    if question.vector is None:
        return None
    record, passage = (hit["source"], hit["id"]) if hit["kind"] == "passage" else (hit["id"], "")
    _, stored = arrays.load(view.index, view.tables.brief.entry_keys(record, passage), len(question.vector))
    return float((stored @ question.vector).max()) if len(stored) else None


def _passage(view: View, hit: Reply) -> Passage | None:
    return view.passage(hit["id"]) if hit["kind"] == "passage" else None


def _item(audience: Audience, hit: Reply, question: Question) -> Reply:
    def short(one: Reply) -> Reply:
        text = Excerpts(question.terms).cut(one["text"], _TEXT_CHARS)
        period = {name: headline(one.get(name, "")) for name in ("valid_from", "valid_until")}
        return without_empty(
            id=one["id"], text=text, at=one["at"][:10], by=headline(one["by"]), **period, labels=one.get("labels")
        )

    view = audience.view
    passage = _passage(view, hit)
    if passage:
        records, newer = claims_from(view, passage), audience.newer_than_passage(passage)
    else:
        records = [view.record(hit["id"])]
        newer = audience.newer(records[0]) or [new for new in similar.newer(view, records[0]) if audience.may_see(new)]
    return short(hit) | without_empty(
        newer=[short(record_hit(view, new)) for new in newer[:1]], caution=audience.caution(*records)
    )
