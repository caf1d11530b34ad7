"""Pairs of real text that update nothing: each sentence with its nearest earlier neighbour."""

import csv
import io
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from erstwhile.system.embedders.onnx import OnnxEmbedder

COMMITS = {
    "httpx": "ae1b9f66238f75ced3ced5e4485408435de10768",
    "excalidraw": "21815fb930f282fdd5ef86c0877b0bd82f3dead1",
    "chat": "1f367a0f05d388ca96ebbbc9e5752ab19ac76510",
    "agent": "13161950a8af501ccf53b726aa3e9bcffbba2535",
}
CHATS = "data/Synthetic-Persona-Chat_valid.csv"
TRANSCRIPTS = "test/test_data/real_projects"
PROJECTS = ("-src-deep-manifest", "-src-experiments-claude_p", "-Users-dain-workspace-danieldemmel-me-next")
SUBJECTS = 500
NOTES = 550
SENTENCES = 300
CONVERSATIONS = 45
NEAR = 0.45
COPY = 0.9
VERSION = re.compile(r"\d+\.\d+")


def git(repository: Path, *arguments: str) -> str:
    """What git prints."""
    return subprocess.run(["git", "-C", repository, *arguments], check=True, capture_output=True, text=True).stdout


def subjects(repository: Path, commit: str) -> list[str]:
    """The latest commit subjects, oldest first."""
    lines = git(repository, "log", "--no-merges", f"-{SUBJECTS}", "--reverse", "--format=%s", commit).splitlines()
    return [re.sub(r" \(#\d+\)$", "", line) if number % 3 else line for number, line in enumerate(lines)]


def sentences(text: str) -> list[str]:
    """The whole sentences of some Markdown, without its code blocks and link targets."""
    text = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", text)
    found = []
    for paragraph in re.split(r"\n\s*\n|\n\s*[*-] ", text):
        found += re.split(r"(?<=[.!?]) (?=[A-Z])", " ".join(paragraph.split()))
    return [each for each in found if 30 < len(each) < 190 and re.fullmatch(r"[A-Z`][^<|]*\.", each)]


def manual(repository: Path, commit: str) -> list[str]:
    """Sentences of the documentation, all of which hold at one time."""
    names = git(repository, "ls-tree", "-r", "--name-only", commit).splitlines()
    found = []
    for name in names:
        if name.endswith((".md", ".mdx")) and not re.search("changelog|conduct|licen", name, re.IGNORECASE):
            found += sentences(git(repository, "show", f"{commit}:{name}"))
    return found[:SENTENCES]


def conversations(repository: Path) -> list[list[str]]:
    """The turns of each speaker in some conversations. Two speakers may differ where one could not."""
    rows = list(csv.reader(io.StringIO(git(repository, "show", f"{COMMITS['chat']}:{CHATS}"))))[1:]
    chosen = random.Random(0).sample(rows, CONVERSATIONS)
    return [re.findall(rf"User {speaker}: (.{{30,}})", row[2]) for row in chosen for speaker in (1, 2)]


def narration(repository: Path, commit: str) -> list[str]:
    """Sentences that an agent wrote in the transcripts that the repository keeps as test data."""
    found = []
    folders = [f"{TRANSCRIPTS}/{project}" for project in PROJECTS]
    for name in git(repository, "ls-tree", "-r", "--name-only", commit, *folders).splitlines():
        lines = git(repository, "show", f"{commit}:{name}").split("\n") if name.endswith(".jsonl") else []
        for record in map(json.loads, filter(None, lines)):
            if record.get("type") == "assistant":
                for block in record["message"]["content"]:
                    found += sentences(block.get("text", "").replace("**", ""))
    return found[:NOTES]


def explanations(repository: Path, commit: str) -> list[str]:
    """Sentences of the latest commit bodies, oldest first. An agent wrote most of them."""
    return sentences(git(repository, "log", "--reverse", "--format=%b%n", commit))[-NOTES:]


def neighbours(embedder: OnnxEmbedder, texts: list[str]) -> list[tuple[str, str]]:
    """Each text with the nearest one before it, unless that is far off or almost a copy."""
    texts = list(dict.fromkeys(texts))
    if not texts:
        return []
    vectors = embedder.embed(texts)
    closeness = np.tril(vectors @ vectors.T, -1)
    return [(texts[row.argmax()], text) for text, row in zip(texts, closeness, strict=True) if NEAR < row.max() < COPY]


def may_update(earlier: str, later: str) -> bool:
    """Whether two commit subjects may be a true update: a revert, or two versions of what may be one thing."""
    if "revert" in later.lower():
        return True
    if not (VERSION.search(earlier) and VERSION.search(later)):
        return False
    bumped = [re.match(r".*[Bb]ump (\S+) from", each) for each in (earlier, later)]
    return not (bumped[0] and bumped[1] and bumped[0][1] != bumped[1][1])


def main(httpx: Path, excalidraw: Path, chat: Path, agent: Path) -> None:
    """Print the pairs as JSON lines."""
    embedder = OnnxEmbedder()
    pairs: dict[str, list[tuple[str, str]]] = {"commits": [], "manuals": [], "chats": [], "notes": []}
    for repository, commit in ((httpx, COMMITS["httpx"]), (excalidraw, COMMITS["excalidraw"])):
        near = neighbours(embedder, subjects(repository, commit))
        pairs["commits"] += [pair for pair in near if not may_update(*pair)]
        pairs["manuals"] += neighbours(embedder, manual(repository, commit))
    for turns in conversations(chat):
        pairs["chats"] += neighbours(embedder, turns)
    for read in (narration, explanations):
        pairs["notes"] += neighbours(embedder, read(agent, COMMITS["agent"]))
    for source, found in pairs.items():
        for earlier, later in found:
            print(json.dumps({"earlier": earlier, "later": later, "label": "both", "source": source}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
