"""Finds what took a name's or a file's place in one change, by how alike their surroundings are."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from erstwhile.model.code.syntax import definition_of, is_definition, offsets_of, tokens_of

_WORD = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*")
_JOINED_WORD = re.compile(r"(?<![\w-])-{0,2}[A-Za-z_]\w*(?:[-:]\w+)*")
_MASK = "NAME"
_MOST_MENTIONS = 12  # of one word, that are compared
_NEAR_TOKENS = 8
_BODY_LINES = 40
_LONGEST_LINE = 200
_ALIKE = 0.6
_ALIKE_NAME = 0.7  # two names about one subject share less than this
_SAME_PLACE = 0.8


@dataclass(frozen=True, slots=True)
class EditedFile:
    """A file's code before and after a change. One side is empty if it was added or deleted."""

    new_path: str
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class _Mention:
    word: str
    code: str
    start: int
    path: str

    @property
    def is_definition(self) -> bool:
        return is_definition(self.code, self.start, self.start + len(self.word))

    def surroundings(self) -> list[str]:
        end = self.start + len(self.word)
        before = tokens_of(self.code[max(self.start - 200, 0) : self.start])[-_NEAR_TOKENS:]
        after = tokens_of(self.code[end : end + 200])[:_NEAR_TOKENS]
        return self._masked([*before, _MASK, *after])

    def body(self) -> list[str]:
        """Return the rest of the line, and the lines that are indented under it."""
        opening = self.code[self.code.rfind("\n", 0, self.start) + 1 : self.start]
        indent = len(opening) - len(opening.lstrip())
        first, *rest = self.code[self.start : self.start + 4_000].split("\n")[:_BODY_LINES]
        lines = [first.removeprefix(self.word)]
        for line in rest:
            if line[: indent + 1].strip() and not line.lstrip().startswith((")", "{")):
                break
            lines.append(line)
        return self._masked(tokens_of("\n".join(lines)))

    def _masked(self, tokens: list[str]) -> list[str]:
        return [_MASK if token == self.word else token for token in tokens]


@dataclass(frozen=True, slots=True)
class NewName:
    """The name that took another's place, and a file in which it stands."""

    word: str
    path: str


def likeness(first: Sequence[str], second: Sequence[str]) -> float:
    """Return the share of their pairs of neighbours that two runs of tokens have in common, from 0 to 1."""
    ours, theirs = set(pairwise(first)), set(pairwise(second))
    if not ours or not theirs:
        return float(bool(first) and first == second)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def most_alike(text: str, candidates: Mapping[str, str]) -> str:
    """Return the key of the one text that is much like `text`, or nothing."""
    tokens = tokens_of(text)
    scores = {key: likeness(tokens, tokens_of(candidate)) for key, candidate in candidates.items()}
    return _clear_best({key: score for key, score in scores.items() if score >= _ALIKE})


def new_name_of(word: str, files: Sequence[EditedFile], was_there: Callable[[str], bool]) -> NewName | None:
    """Return what a word was renamed to. `was_there` says whether a word stood anywhere before the change."""
    old = [_Mention(word, file.old, start, "") for file in files for start in offsets_of(word, file.old)]
    definitions = [mention for mention in old if mention.is_definition][:_MOST_MENTIONS]
    uses = [mention for mention in old if not mention.is_definition][:_MOST_MENTIONS]
    fresh: dict[str, list[_Mention]] = defaultdict(list)
    for mention in _fresh_mentions(word, files):
        fresh[mention.word].append(mention)

    bodies = [definition.body() for definition in definitions]
    places = [use.surroundings() for use in uses]
    scores = {}
    paths = {}
    for candidate, mentions in fresh.items():
        defined = [mention for mention in mentions[:_MOST_MENTIONS] if mention.is_definition]
        if definitions:
            score = _score_as_definition(word, bodies, places, defined, mentions)
        else:
            score = _score_as_use(word, places, mentions)
        if score and (definitions or not was_there(candidate)):
            scores[candidate] = score
            paths[candidate] = (defined or mentions)[0].path
    best = _clear_best(scores)
    return NewName(best, paths[best]) if best else _substitute(word, files, is_defined=bool(definitions))


def _substitute(word: str, files: Sequence[EditedFile], *, is_defined: bool) -> NewName | None:
    """Return the word that stands for another in lines which are otherwise the same. It need not be a new word.

    What had a definition needs a new one, or else its callers only turned to something that was there already.
    """
    votes: Counter[str] = Counter()
    defined = {}
    lines = 0
    for file in files:
        if word not in file.old:
            continue
        old_lines = set(file.old.split("\n"))
        added = [line for line in file.new.split("\n") if line not in old_lines]
        for line in sorted(line for line in old_lines if offsets_of(word, line))[:_MOST_MENTIONS]:
            lines += 1
            for new_word, new_line in _in_place_of(word, line, added).items():
                votes[new_word] += 1
                if definition_of(word, line) is not None and definition_of(new_word, new_line) is not None:
                    defined[new_word] = file.new_path
    best = _clear_best(votes)
    if not best or votes[best] < 2 or 2 * votes[best] < lines or (is_defined and best not in defined):
        return None
    return NewName(best, defined.get(best, ""))


def _in_place_of(word: str, line: str, added: list[str]) -> dict[str, str]:
    """Return the words that turn a line into one of the added lines, each with that line."""
    first, *rest = (re.escape(part) for part in re.split(rf"(?<!\w){re.escape(word)}(?!\w)", line.strip()))
    if not rest or len(line) > _LONGEST_LINE or len(tokens_of(line)) < 2:
        return {}
    pattern = re.compile(first + r"([A-Za-z_]\w*)" + r"(?:\1)".join(rest))
    matches = (pattern.fullmatch(new.strip()) for new in added)
    return {found[1]: found[0] for found in matches if found and found[1] != word}


def _fresh_mentions(word: str, files: Sequence[EditedFile]) -> Iterator[_Mention]:
    """Yield the mentions of words that are new to their file, and were not defined in another of these files."""
    pattern = _WORD if _WORD.fullmatch(word) else _JOINED_WORD
    known = [set(pattern.findall(file.old)) for file in files]
    holders = [words for words, file in zip(known, files, strict=True) if word in file.old]
    beside_the_word = set().union(*holders)
    for file, words in zip(files, known, strict=True):
        for found in pattern.finditer(file.new):
            if found[0] not in words and found[0] not in beside_the_word and found[0] != word:
                yield _Mention(found[0], file.new, found.start(), file.new_path)


def _score_as_definition(
    word: str, bodies: list[list[str]], places: list[list[str]], defined: list[_Mention], mentions: list[_Mention]
) -> float:
    """A new definition needs the same body, or two weaker signs among its body, its name and its uses."""
    if not defined:
        return 0
    body = max(likeness(old, mention.body()) for mention in defined for old in bodies)
    name = _name_likeness(word, defined[0].word)
    if body < 0.5 and name < _ALIKE:
        return 0
    use = _best_place(places, mentions)
    size = max(map(len, bodies))
    is_same_body = (body == 1 and size >= 3) or (body >= 0.75 and size >= 12)
    signs = [body >= 0.5, name >= _ALIKE_NAME, use >= _SAME_PLACE]
    return 2 * body + name + use if is_same_body or sum(signs) >= 2 else 0


def _score_as_use(word: str, places: list[list[str]], mentions: list[_Mention]) -> float:
    """A name with no definition, such as a field or a key, needs the same surroundings and a like spelling."""
    name = _name_likeness(word, mentions[0].word)
    if name < 0.5 and min(len(places), len(mentions)) < 2:
        return 0
    use = _best_place(places, mentions)
    return name + 2 * use if use == 1 or (use >= _ALIKE and name >= _ALIKE) else 0


def _best_place(places: list[list[str]], mentions: list[_Mention]) -> float:
    new_places = [mention.surroundings() for mention in mentions[:_MOST_MENTIONS]]
    return max((likeness(old, new) for old in places for new in new_places), default=0)


def _name_likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first.lower().replace("_", ""), second.lower().replace("_", "")).ratio()


def _clear_best(scores: Mapping[str, float]) -> str:
    """Return the key with the highest score, unless another is as good."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if not ranked or (len(ranked) > 1 and scores[ranked[0]] - scores[ranked[1]] < 0.02):
        return ""
    return ranked[0]
