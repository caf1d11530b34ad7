"""`prompt`: the few memories that match a prompt strongly. A search ranks everything; here silence is the rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from erstwhile.clients.hooks.context import MAX_CHARS, HookContext, fenced, fits
from erstwhile.clients.hooks.corrections import RIVALS, choice_among, correction_after, correction_of, is_typed
from erstwhile.clients.hooks.event import PROMPT_CHARS, Event
from erstwhile.clients.hooks.relevance import CORRECTION, SOME_WORDS, Relevance, content_words
from erstwhile.clients.hooks.resources import Resources
from erstwhile.clients.hooks.state import State
from erstwhile.model.code.labels import code_labels, code_words
from erstwhile.model.records import Passage
from erstwhile.model.replies import ReplyRecord, headline
from erstwhile.model.requests.reads import Search
from erstwhile.model.text.casing import sentence_key
from erstwhile.model.text.terms import query_terms
from erstwhile.model.traces import stage
from erstwhile.recall import ties
from erstwhile.recall.audience import Audience
from erstwhile.recall.budget import Excerpts
from erstwhile.recall.caller_code import CallerCode
from erstwhile.recall.hits import MAX_FOLDED, PassageHit, RecordHit
from erstwhile.recall.index import embedding
from erstwhile.recall.projects import enclosing_projects
from erstwhile.recall.reach import Reach
from erstwhile.recall.search.fold import Match
from erstwhile.recall.search.load import find
from erstwhile.recall.search.overturns import Overturn, Overturns
from erstwhile.recall.search.present import hit_of
from erstwhile.recall.search.query import Question, understand
from erstwhile.recall.search.sentence_judge import SentenceJudge
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.state.citations import claims_from
from erstwhile.recall.state.code_changes import Said, code_changes, is_checked, preload_code
from erstwhile.recall.state.updates import LIKELY_OUTDATED, kept_beside
from erstwhile.recall.view import View
from erstwhile.store.storage import storage_of
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Embedder

_CODE_WAIT_SECONDS = 2.0
# Of the matches that are read, the first few that may be told are weighed, and the first strong ones shown.
_READ = 60
_WEIGHED = 8
_SHOWN = 3
_LATEST_ASSERTIONS = 60
_TEXT_CHARS = 400
_LEAD = "The Erstwhile memory holds these, which may bear on this prompt. Its `fetch` tool gives each in full, by id."


@dataclass(frozen=True, slots=True, kw_only=True)
class Reminder(ReplyRecord):
    """A record or a passage as the hook tells it."""

    id: str
    text: str
    at: str
    by: str
    valid_from: str
    valid_until: str
    labels: tuple[str, ...]
    code: tuple[str, ...] = ()
    older: tuple["Reminder", ...] = ()
    newer: tuple["Reminder", ...] = ()
    caution: str = ""


@dataclass(frozen=True, slots=True)
class _Candidate:
    """A hit that could be told, and the hits by which its match with the prompt is judged."""

    hit: RecordHit | PassageHit
    judged_by: tuple[RecordHit | PassageHit, ...]


def remind(settings: Settings, event: Event, resources: Resources | None = None) -> HookContext:
    """Return what to add to a prompt, from the memory on this machine."""
    name = event.space(settings)
    if not _has_enough_words(event.prompt) or name not in storage_of(settings).names():
        return HookContext("", [])
    resources = resources or Resources(settings)
    state = State(settings, event.session_id)
    with resources.space(name) as space, resources.judge(space) as judge:
        enclosing = enclosing_projects(settings, event.cwd) if event.cwd else []
        code = CallerCode.in_folder(settings, event.cwd, event.project, patience=_CODE_WAIT_SECONDS)
        model = resources.model()
        wait = resources.model_wait
        context = reminder(space, model, event, state.told(), enclosing, code, judge, wait, settings.hook_chars)
    state.note_told(context.told)
    return context


def reminder(
    space: Space,
    model: EmbedderLoader,
    event: Event,
    told: set[str],
    enclosing: Sequence[str] = (),
    code: CallerCode | None = None,
    judge: SentenceJudge | None = None,
    model_wait: float = Resources.model_wait,
    max_chars: int = MAX_CHARS,
) -> HookContext:
    """Return what a space holds that bears on a prompt, without what the session was `told` before."""
    if not _has_enough_words(event.prompt):
        return HookContext("", [])
    # A service is slow, and isn't sent every prompt unasked.
    with stage("load model"):
        embedder = None if model.remote else model.get(wait=model_wait, download=False)
    event = replace(event, prompt=event.prompt.strip()[:PROMPT_CHARS])
    items = reminders(space, embedder, event, told, enclosing, code, judge)
    while items and not fits(fenced(_LEAD, items), max_chars):
        items.pop()
    if not items:
        return HookContext("", [])
    ids = [shown.id for item in items for shown in (item, *item.older, *item.newer)]
    return HookContext(fenced(_LEAD, items), ids, items)


def reminders(
    space: Space,
    embedder: "Embedder | None",
    event: Event,
    told: set[str],
    enclosing: Sequence[str] = (),
    code: CallerCode | None = None,
    judge: SentenceJudge | None = None,
) -> list[Reminder]:
    """Return the strongest matches of a prompt that may be told, and were not `told` before."""
    with space.view() as view:
        with stage("understand") as understanding:
            question = understand(view, event.prompt)
            understanding.count(terms=len(question.terms))
        if embedder and embedding.matches(view.index, embedder.fingerprint):
            with stage("embed"):
                question = replace(question, vector=embedder.embed([question.text], query=True)[0])
        audience = Audience(view, Reach.of(view, event.project, enclosing), trusted_only=True)
        found = find(
            space, view, Search(query=event.prompt), question, event.project, count=_READ, reach=audience.reach
        )
        matches = _unfolded(audience, found.matches)
        candidates = (_candidate(audience, match, hit_of(found.ranking, match)) for match in matches)
        tellable = (candidate for candidate in candidates if _may_tell(audience, event.session_id, candidate.hit))
        strong: list[RecordHit | PassageHit] = []
        with stage("weigh") as weighing:
            relevance = Relevance(space, view, question)
            for candidate in islice(tellable, _WEIGHED):
                if any(map(relevance.is_strong, candidate.judged_by)):
                    strong.append(candidate.hit)
                    strong += _beside(audience, event.session_id, candidate.hit)
            distinct: dict[tuple[str, ...], RecordHit | PassageHit] = {}
            for hit in _with_choices(audience, event, strong):
                distinct.setdefault(sentence_key(hit.text), hit)
            view.code = code  # only now, since most prompts match nothing and need not wait for the repository
            shown = _checked(view, list(distinct.values()))[:_SHOWN]
            weighing.count(hits=len(shown))
        items = [_with_updates(audience, hit, question) for hit in shown]
        if judge:
            overturns = Overturns(found.ranking, judge, admits=partial(_may_tell_update, audience))
            items = _with_overturns(view, overturns, items, question)
        # What was told keeps its place, so that asking again doesn't dredge up weaker matches.
        return [item for item in items if item.id not in told]


def _may_tell_update(audience: Audience, passage: Passage) -> bool:
    """Tell whether a message may be told for what it overturns. Other steps than rejections may hold outside text."""
    return passage.step in ("", "rejection") and audience.is_told_passage(passage)


def _with_overturns(view: View, overturns: Overturns, items: list[Reminder], question: Question) -> list[Reminder]:
    """Join each message with the later one that overturns it, which then has no place of its own."""
    passages = view.read_passages(item.id for item in items)
    found = {passage.id: overturn for passage in passages if (overturn := overturns.of(passage))}
    updates = {overturn.passage.id for overturn in found.values()}
    joined: dict[str, Reminder] = {}
    for item in items:
        if item.id in found:
            both = _joined(view, item, found[item.id], question)
            joined.setdefault(both.id, both)
        elif item.id not in updates:
            joined[item.id] = item
    # In a chain of updates, only the last leads.
    return [item for item in joined.values() if not (item.id in found and found[item.id].leads)]


def _joined(view: View, old: Reminder, overturn: Overturn, question: Question) -> Reminder:
    """Return the update's reminder with the old one under it, or the reverse if the update may not lead."""
    update = _as_reminder(PassageHit.of(view, overturn.passage, text=overturn.excerpt), question)
    if not overturn.leads:
        return replace(old, newer=(*old.newer, update))
    return replace(update, older=(replace(old, labels=(LIKELY_OUTDATED, *old.labels)),))


def _unfolded(audience: Audience, matches: list[Match]) -> Iterator[Match]:
    """Yield the matches. An update that may not be told, such as an untrusted one, gives way to what it has folded."""
    for match in matches:
        if match.older and not audience.is_told(match.record):
            yield from map(match.moved_to, match.older)
        else:
            yield match


def _beside(audience: Audience, session: str, hit: RecordHit | PassageHit) -> list[RecordHit]:
    """Return the hit of the claim, such as the owner's, that a hit likely updates but may not fold."""
    view = audience.view
    earlier = [RecordHit.of(view, old) for old in kept_beside(view, view.record(_record_id(hit)))]
    return [old for old in earlier if _may_tell(audience, session, old)][:1]


def _checked(view: View, hits: list[RecordHit | PassageHit]) -> list[RecordHit | PassageHit]:
    """Label the hits whose code has moved on, and put them last. Those that weren't checked in time are left out."""
    subjects: list[Said] = [_passage(view, hit) or view.record(hit.id) for hit in hits]
    preload_code(view, subjects)
    checked = []
    for hit, said in zip(hits, subjects, strict=True):
        if is_checked(view, said):
            changes = code_changes(view, said)
            checked.append(replace(hit, labels=(*code_labels(changes), *hit.labels), code=code_words(changes)))
    return sorted(checked, key=lambda hit: bool(hit.code) and CORRECTION not in hit.labels)


def _with_choices(audience: Audience, event: Event, hits: list[RecordHit | PassageHit]) -> list[RecordHit | PassageHit]:
    """Put first the person's choice among rival tools, where one is called for, and drop old talk of those tools."""
    view = audience.view
    for rivals in RIVALS:
        talk = [hit for hit in hits if isinstance(hit, PassageHit) and rivals.are_named_in(hit.text)]
        if not (talk or rivals.are_called_for(event.prompt)):
            continue
        choice = choice_among(audience, rivals)
        if choice is None:
            continue
        hits = [hit for hit in hits if hit not in talk]
        chosen = _correction_hit(view, choice) if isinstance(choice, Passage) else RecordHit.of(view, choice)
        if _may_tell(audience, event.session_id, chosen):
            hits.insert(0, chosen)
    return hits


def _correction_hit(view: View, passage: Passage) -> PassageHit:
    """Return a passage's hit with only the words that correct the agent."""
    hit = PassageHit.of(view, passage, text=correction_of(view, passage))
    return replace(hit, labels=(*hit.labels, CORRECTION))


def _has_enough_words(prompt: str) -> bool:
    return len(content_words(query_terms(prompt.strip()[:PROMPT_CHARS]))) >= SOME_WORDS


def _candidate(audience: Audience, match: Match, hit: RecordHit | PassageHit) -> _Candidate:
    """Return what to tell for a match: a prompt that matches the old gets what replaced or corrected it."""
    view = audience.view
    if match.via or match.older:
        earlier = [old for old in (match.via, *match.older[:MAX_FOLDED]) if old]
        return _Candidate(hit, judged_by=(hit, *(RecordHit.of(view, old) for old in earlier)))
    if match.passage and "outdated" in hit.labels and audience.is_told_passage(match.passage):
        newer = audience.newer_than_passage(match.passage)[0]
        return _Candidate(RecordHit.of(view, newer), judged_by=(hit,))
    if match.passage and correction_of(view, match.passage):
        corrected = _correction_hit(view, match.passage)
        return _Candidate(corrected, judged_by=(corrected,))
    if match.passage and match.passage.step in ("", "command"):
        correction = correction_after(view, match.passage)
        if correction:
            return _Candidate(_correction_hit(view, correction), judged_by=(hit,))
    return _Candidate(hit, judged_by=(hit,))


def _may_tell(audience: Audience, session: str, hit: RecordHit | PassageHit) -> bool:
    """Tell whether a hit is current, may be told to this project, and is not already in this conversation."""
    if hit.status not in ("current", "future") or "outdated" in hit.labels:
        return False
    view = audience.view
    record = view.record(_record_id(hit))
    if record.kind == "entity" and not record.text:
        return False
    passage = _passage(view, hit)
    # Of what the person typed only corrections come back, and of the other steps none: they may hold outside text.
    if passage and (passage.step or is_typed(view, passage)) and CORRECTION not in hit.labels:
        return False
    is_told = audience.is_told_passage(passage) if passage else audience.is_told(record)
    if not is_told:
        return False
    return not (_is_from_session(view, record.id, session) or _was_made_in_session(view, record.id, session))


def _is_from_session(view: View, id: str, session: str) -> bool:
    """Tell whether a record is the session's own transcript, or cites it."""
    if not session:
        return False
    cited = [view.passage(assertion.passage) for assertion in merges.assertions_of(view, id) if assertion.passage]
    sources = [view.find(id), *(view.find(passage.record) for passage in cited if passage)]
    return any(source.fields.get("session") == session for source in sources if source)


def _was_made_in_session(view: View, id: str, session: str) -> bool:
    assertions = merges.assertions_of(view, id)[-_LATEST_ASSERTIONS:]
    return any(ties.tie_of(view, assertion).get("session") == session for assertion in assertions)


def _record_id(hit: RecordHit | PassageHit) -> str:
    return hit.source if isinstance(hit, PassageHit) else hit.id


def _passage(view: View, hit: RecordHit | PassageHit) -> Passage | None:
    return view.passage(hit.id) if isinstance(hit, PassageHit) else None


def _with_updates(audience: Audience, hit: RecordHit | PassageHit, question: Question) -> Reminder:
    """Return a hit's reminder, with the one record that may have outdated it, and the one that is folded under it."""
    view = audience.view
    older: list[RecordHit] = []
    passage = _passage(view, hit)
    if passage:
        records = claims_from(view, passage)
        newer = audience.newer_than_passage(passage)
    else:
        record = view.record(hit.id)
        records = [record]
        newer = audience.newer(record)
        hit = replace(hit, labels=audience.labels(record, hit.labels))
        folded = [view.record(old.id) for old in hit.older] if isinstance(hit, RecordHit) else []
        preload_code(view, folded)
        older = [RecordHit.of(view, old) for old in folded if audience.is_told(old)]
    return replace(
        _as_reminder(hit, question),
        older=tuple(_as_reminder(old, question) for old in older[:1]),
        newer=tuple(_as_reminder(RecordHit.of(view, later), question) for later in newer[:1]),
        caution=audience.caution(*records),
    )


def _as_reminder(hit: RecordHit | PassageHit, question: Question) -> Reminder:
    return Reminder(
        id=hit.id,
        text=Excerpts(question.terms, question.forms).cut(hit.text, _TEXT_CHARS),
        at=hit.at[:10],
        by=headline(hit.by),
        valid_from=headline(hit.valid_from) if isinstance(hit, RecordHit) else "",
        valid_until=headline(hit.valid_until) if isinstance(hit, RecordHit) else "",
        labels=hit.labels,
        code=hit.code,
    )
