"""Pairs of real text for the screen: each text with its few nearest earlier neighbours, as a write meets them."""

import csv
import io
import json
import random
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from examples import WRITTEN, read
from real_text import CHATS, COMMITS, COPY, explanations, git, manual, may_update, narration, subjects

from erstwhile.system.embedders.onnx import OnnxEmbedder

TOPICAL = "7c939229cbcf6f55f6977b341a5a2f2fe982d53f:conversations/valid_rare.json"
COMPANION = "cf61c4196e4cfdb0f2b7a0316249fa40312dc3a9:eval_data/en/memory_bank_en.json"
NEAREST = 3
NEAR = 0.4
CONVERSATIONS = 180
FACT_SETS = 12
FACTS = 400
POOLED = 4  # conversations that are taken for one
MOST_JOINED = 3  # turns that are taken for one message


def neighbours(embedder: OnnxEmbedder, texts: list[str]) -> Iterator[tuple[str, str]]:
    """Each text with the nearest before it, unless they are far off or almost copies."""
    texts = list(dict.fromkeys(texts))
    vectors = embedder.embed(texts)
    for text, row in zip(texts, np.tril(vectors @ vectors.T, -1), strict=True):
        for place in np.argsort(-row)[:NEAREST]:
            if NEAR < row[place] < COPY:
                yield texts[place], text


def talks(repository: Path) -> Iterator[list[str]]:
    """The messages of some conversations. The set's turns are short, so a message is up to three in a row."""
    chance = random.Random(0)
    rows = list(csv.reader(io.StringIO(git(repository, "show", f"{COMMITS['chat']}:{CHATS}"))))[1:]
    chosen = chance.sample(rows, CONVERSATIONS)
    for start in range(0, CONVERSATIONS, POOLED):
        turns = [turn for row in chosen[start : start + POOLED] for turn in re.findall(r"User \d: (.{20,})", row[2])]
        messages = []
        while turns:
            count = chance.randint(1, MOST_JOINED)
            messages.append(" ".join(turns[:count]))
            del turns[:count]
        yield messages


def topical_messages(repository: Path) -> list[str]:
    """What people wrote to each other about many topics."""
    conversations = list(json.loads(git(repository, "show", TOPICAL)).values())[::6]
    return [" ".join(turn["message"].split()) for conversation in conversations for turn in conversation["content"]]


def companion_messages(repository: Path) -> list[str]:
    """Generated talks of some people with an assistant, about their days."""
    people = json.loads(git(repository, "show", COMPANION)).values()
    exchanges = [exchange for person in people for day in person["history"].values() for exchange in day]
    return [exchange[side] for exchange in exchanges for side in ("query", "response")]


def facts() -> Iterator[list[str]]:
    """Sets of written sentences, one from each group, and so few that two seldom concern the same thing."""
    chance = random.Random(0)
    groups = defaultdict(list)
    for example in read(sorted(WRITTEN.glob("*.jsonl")), is_real=False):
        if example.source != "one_change":
            groups[example.earlier].append(example.later)
    for _ in range(FACT_SETS):
        chosen = chance.sample(sorted(groups), FACTS)
        yield [chance.choice([earlier, *groups[earlier]]) for earlier in chosen]


def main(httpx: Path, excalidraw: Path, chat: Path, agent: Path, topical: Path, companion: Path) -> None:
    """Print the pairs as JSON lines."""
    embedder = OnnxEmbedder()
    collections = [("notes", notes(agent, COMMITS["agent"])) for notes in (narration, explanations)]
    for repository, commit in ((httpx, COMMITS["httpx"]), (excalidraw, COMMITS["excalidraw"])):
        collections += [("commits", subjects(repository, commit)), ("manuals", manual(repository, commit))]
    collections += [("chats", messages) for messages in talks(chat)]
    collections += [("topical", topical_messages(topical)), ("companion", companion_messages(companion))]
    collections += [("facts", texts) for texts in facts()]
    for source, texts in collections:
        for earlier, later in neighbours(embedder, texts):
            if source != "commits" or not may_update(earlier, later):
                print(json.dumps({"earlier": earlier, "later": later, "label": "both", "source": source}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
