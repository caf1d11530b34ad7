"""As much text as a benchmark wants, with the word frequencies of LoCoMo and BEAM and a vocabulary that grows.

Each source borrows the turns of one real conversation: their speakers, and how many sentences each has. The sentences
are drawn from that speaker's own, and some words give way to invented ones from a Zipf distribution without an end.
"""

import argparse
import random
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks import datasets

PROJECTS = [f"project-{number}" for number in range(20)]
TAGS = [f"tag-{number}" for number in range(50)]

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)\s*", re.MULTILINE)
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_ZIPF = 1.15
_SENTENCES_WITH_NEW_WORD = 0.4
_FIRST_DAY, _DAYS = datetime(2022, 1, 1, tzinfo=UTC), 3 * 365
# In turns. Either kind of conversation gives about half of the passages.
_LENGTHS = {"locomo": (20, 220), "beam": (10, 70)}


@dataclass(frozen=True)
class Topic:
    lengths: tuple[int, int]
    texts: list[str]
    turns: list[tuple[str, int]]  # a speaker, and a number of sentences
    sentences: dict[str, list[str]]  # by speaker


class Corpus:
    """The same number always gives the same source, so a store can be grown in several runs."""

    def __init__(self, data: Path) -> None:
        real = [(name, one) for name in _LENGTHS for one in getattr(datasets, name)(data / name)]
        self.topics = [_topic(one, _LENGTHS[name]) for name, one in real]
        self.questions = {
            wanted: [question.text for name, one in real if name == wanted for question in one.questions]
            for wanted in _LENGTHS
        }

    def spread_questions(self, count: int) -> list[str]:
        """Up to so many of each data set's questions, from all over it."""
        return [query for asked in self.questions.values() for query in asked[:: max(len(asked) // count, 1)][:count]]

    def topic(self, number: int) -> Topic:
        return self.topics[number * 7 % len(self.topics)]

    def source(self, number: int) -> dict[str, Any]:
        """The arguments of one `ingest`."""
        chance, topic = random.Random(number), self.topic(number)
        first, began = chance.randrange(len(topic.turns)), _FIRST_DAY + timedelta(chance.uniform(0, _DAYS))
        messages = []
        for place in range(chance.randint(*topic.lengths)):
            speaker, length = topic.turns[(first + place) % len(topic.turns)]
            text = "".join(_varied(one, chance) for one in chance.choices(topic.sentences[speaker], k=length))
            at = (began + timedelta(hours=place // 20)).isoformat(timespec="seconds")
            messages.append({"id": f"m{place}", "speaker": speaker, "text": text.strip(), "at": at})
        return {"title": f"Conversation {number}", "messages": messages} | _filing(chance)

    def claim(self, number: int) -> dict[str, Any]:
        chance, topic = random.Random(f"claim {number}"), self.topic(number)
        speaker = chance.choice(list(topic.sentences))
        sentence = next(one for one in iter(lambda: chance.choice(topic.sentences[speaker]), "") if 40 < len(one) < 200)
        name = word(number + len(_SYLLABLES) ** 2).title()
        return {"text": f"{speaker.title()} told {name}: {sentence.strip()}"} | _filing(chance)


def whole_corpus(data: Path, parser: argparse.ArgumentParser) -> Corpus:
    corpus = Corpus(data)
    if not all(corpus.questions.values()):
        parser.error(f"{data} must hold locomo/ and beam/")
    return corpus


def _topic(conversation: datasets.Conversation, lengths: tuple[int, int]) -> Topic:
    messages = [message for source in conversation.sources for message in source["messages"] if message["text"].strip()]
    turns, sentences = [], defaultdict(list)
    for message in messages:
        found = _SENTENCE.findall(f"{message['text']} ")
        turns.append((message["speaker"], len(found)))
        sentences[message["speaker"]] += found
    return Topic(lengths, [message["text"] for message in messages], turns, dict(sentences))


def _filing(chance: random.Random) -> dict[str, Any]:
    return {"project": chance.choice(PROJECTS), "tags": [chance.choice(TAGS)]}


def _varied(sentence: str, chance: random.Random) -> str:
    if chance.random() > _SENTENCES_WITH_NEW_WORD or len(words := sentence.split(" ")) < 4:
        return sentence
    words[chance.randrange(1, len(words) - 2)] = word(int(chance.paretovariate(_ZIPF - 1)) % 10**9 + len(_SYLLABLES))
    return " ".join(words)


def word(rank: int) -> str:
    return word(rank // len(_SYLLABLES)) + _SYLLABLES[rank % len(_SYLLABLES)] if rank else ""
