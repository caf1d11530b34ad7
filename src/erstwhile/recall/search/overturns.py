"""Finds the later message that overturns a hit, so that the two arrive together.

An import has far too many sentences to judge, so only those that speak to a question are: a leading hit's, against
those of the closest later messages. It is a guess, which ends nothing. No verdict can overrule it, so it orders and
labels hits only where the judge is very sure.
"""

import heapq
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from erstwhile.model.judgements import VERY_SURE
from erstwhile.model.records import GROWING_TYPES, Passage
from erstwhile.recall.search.fold import Match
from erstwhile.recall.search.key_sentences import KeySentence, SentenceFinder
from erstwhile.recall.search.rank import Ranking
from erstwhile.recall.search.sentence_judge import PassagePair, SentenceJudge
from erstwhile.recall.state.citations import ids_from, outdating
from erstwhile.recall.state.preload import preload_state
from erstwhile.recall.state.trust import ASSISTANTS, MACHINERY, is_untrusted
from erstwhile.recall.view import View

REORDERED_HITS = 10
_LEADING_HITS = 3
_PASSAGES_READ = 40  # of those that match the question best
_PAIRS_A_HIT = 2
_LEAST_OVERLAP = 0.3  # the judge knows close pairs, and is not to be trusted with others

_ROUTINE_STEPS = ("command", "files", "todo")
_OF_ONESELF = re.compile(r"\b(?:I|[Mm]y|me)\b")


@dataclass(frozen=True, slots=True)
class Overturn:
    """A later message that likely overturns a passage, and its sentence that does."""

    passage: Passage
    sentence: str
    leads: bool  # otherwise it is only shown with the passage, for it has less authority or the judge is less sure

    @property
    def excerpt(self) -> str:
        """The sentence, with an ellipsis on each side where the message has more."""
        text = self.passage.text.strip()
        opening = "" if text.startswith(self.sentence) else "…"
        ending = "" if text.endswith(self.sentence) else "…"
        return f"{opening}{self.sentence}{ending}"


@dataclass(frozen=True, slots=True)
class _Said:
    """A message that speaks to the question."""

    passage: Passage
    sentence: KeySentence


class Overturns:
    """Finds what overturns the hits of one ranking, among the messages that `admits` lets through."""

    def __init__(self, ranking: Ranking, judge: SentenceJudge, admits: Callable[[Passage], bool] | None = None) -> None:
        self.found: dict[str, Overturn] = {}  # by the id of the passage that is overturned
        self._ranking = ranking
        self._view = ranking.view
        self._judge = judge
        self._admits = admits
        self._finder = SentenceFinder(ranking.rarities, ranking.question.forms)

    def reordered(self, matches: list[Match]) -> list[Match]:
        """Return the matches, with what overturns a leading one just before it unless it is ahead already."""
        if self._ranking.is_weak or self._ranking.request.statuses:
            return matches
        ordered = list(matches)
        for match in matches[:_LEADING_HITS]:
            overturn = self.of(match.passage) if match.passage and match in ordered else None
            if overturn and overturn.leads:
                ordered = _with_update(ordered, match, overturn.passage)
        return ordered

    def of(self, passage: Passage) -> Overturn | None:
        """Return what overturns a passage, if anything does."""
        if not self._judge.is_on:
            return None
        earlier = self._said(passage)
        if earlier is None:
            return None
        rivals = [later for later in self._candidates if self._may_overturn(later, earlier)]
        rivals.sort(key=lambda later: later.sentence.share + later.sentence.overlap(earlier.sentence), reverse=True)
        # An assistant mostly repeats the person, so only its closest message is tried, and only if no person's is.
        leading = [later for later in rivals if _may_lead(later.passage, passage)]
        rivals = leading[:_PAIRS_A_HIT] or rivals[:1]
        judgements = self._judge.judgements(self._view, [self._pair(earlier, later) for later in rivals])
        overturns = []
        for later, judgement in zip(rivals, judgements, strict=True):
            if judgement.label == "replaces" and self._still_holds(later.passage):
                leads = judgement.replaces >= VERY_SURE and _may_lead(later.passage, passage)
                overturns.append(Overturn(later.passage, later.sentence.text, leads))
        if not overturns:
            return None
        self.found[passage.id] = max(overturns, key=lambda one: (one.leads, _moment(self._view, one.passage)))
        return self.found[passage.id]

    @cached_property
    def _candidates(self) -> list[_Said]:
        """The best-matching messages that speak to the question. They are read only once a hit does."""
        relevance = self._ranking.relevance
        best = heapq.nlargest(_PASSAGES_READ, filter(None, relevance), key=relevance.__getitem__)
        passages = self._view.read_passages(best)
        passages = [passage for passage in passages if self._finder.key_sentence(passage.text)]
        self._view.preload(passage.record for passage in passages)
        return [said for said in map(self._said, passages) if said]

    def _said(self, passage: Passage) -> _Said | None:
        if passage.step in _ROUTINE_STEPS or passage.speaker.lower() in MACHINERY:
            return None
        record = self._view.record(passage.record)
        if record.kind != "source" or record.type not in GROWING_TYPES or passage.id not in self._ranking.entry_keys:
            return None
        sentence = self._finder.key_sentence(passage.text)
        return _Said(passage, sentence) if sentence else None

    def _may_overturn(self, later: _Said, earlier: _Said) -> bool:
        """Tell whether a message was said afterwards, in the same project, and of the same matter in other words.

        A question about the past is not answered by what was only said since.
        """
        view = self._view
        new = view.record(later.passage.record)
        old = view.record(earlier.passage.record)
        if (new.project, new.world) != (old.project, old.world) or not _is_after(view, later.passage, earlier.passage):
            return False
        asked_about = self._ranking.wanted.moment
        if asked_about and _moment(view, later.passage)[0] > asked_about.latest:
            return False
        if later.passage.step == "plan" or (is_untrusted(view, new) and not is_untrusted(view, old)):
            return False
        if not self._finder.is_enough(later.sentence.asked & earlier.sentence.asked):
            return False
        if later.sentence.overlap(earlier.sentence) < _LEAST_OVERLAP:
            return False
        if later.sentence.text == earlier.sentence.text or _are_of_two_people(later, earlier):
            return False
        return view.stands(later.passage) and (self._admits is None or self._admits(later.passage))

    def _pair(self, earlier: _Said, later: _Said) -> PassagePair:
        keys = self._ranking.entry_keys
        sentences = (earlier.sentence.text, later.sentence.text)
        return PassagePair(keys[earlier.passage.id], keys[later.passage.id], sentences)

    def _still_holds(self, passage: Passage) -> bool:
        """Tell whether no claim that was taken from a passage is known to have ended."""
        preload_state(self._view, ids_from(self._view, [passage.id]))
        return not outdating(self._view, passage)


def _with_update(matches: list[Match], old: Match, update: Passage) -> list[Match]:
    """Move an update to just before the match that it overturns, and give it that one's score.

    One from further down than `REORDERED_HITS` stays there, so that a guess never takes another hit off the page.
    """
    place = matches.index(old)
    shown = next((match for match in matches[place:REORDERED_HITS] if _shows(match, update)), None)
    if shown is None:
        return matches
    leader = replace(shown, score=old.score, passage=update if shown.passage else None)
    return [*matches[:place], leader, *(match for match in matches[place:] if match is not shown)]


def _shows(match: Match, passage: Passage) -> bool:
    """Tell whether a match shows a passage's message, itself or as a claim's evidence."""
    shown = match.passage or match.evidence
    return shown is not None and _message(shown) == _message(passage)


def _message(passage: Passage) -> tuple[str, int]:
    return passage.record, passage.ordinal - passage.piece


def _moment(view: View, passage: Passage) -> tuple[int, int, int]:
    """Return a key that orders passages by when they were said, or failing that stored."""
    at = view.record(passage.record).at if passage.at is None else passage.at
    return at, passage.since, passage.ordinal


def _is_after(view: View, later: Passage, earlier: Passage) -> bool:
    if later.record == earlier.record:
        return _message(later) > _message(earlier)
    return _moment(view, later)[:2] > _moment(view, earlier)[:2]


def _is_a_persons(passage: Passage) -> bool:
    return passage.step in ("", "rejection") and passage.speaker.lower() not in ASSISTANTS


def _are_of_two_people(one: _Said, other: _Said) -> bool:
    """Tell whether two people speak, and either of themselves: "I live in Oslo" says nothing of where Ana lives."""
    if not (_is_a_persons(one.passage) and _is_a_persons(other.passage)):
        return False
    if one.passage.speaker.lower() == other.passage.speaker.lower():
        return False
    return any(_OF_ONESELF.search(said.sentence.text) for said in (one, other))


def _may_lead(later: Passage, earlier: Passage) -> bool:
    """Tell whether a message may push an earlier one down. A person's words give way only to a person's."""
    return _is_a_persons(later) or not _is_a_persons(earlier)
