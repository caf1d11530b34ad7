"""Evidence recall@10 on LoCoMo beside the peers, when each gets the same text for every turn, as one plain memory.

    python -m benchmarks.peers_recall DATA FOLDER [--python PYTHON]

The arguments are those of `benchmarks.peers`. Exits with 1 if a peer finds more.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks import datasets
from benchmarks.peers import ERSTWHILE, HITS, PEERS, Running, check_finds, holds, install, started
from benchmarks.startup import wait_for_model
from erstwhile.system.embedders.onnx import download
from erstwhile.system.settings.sections import DEFAULT_MODEL


def memories(conversation: datasets.Conversation) -> dict[str, str]:
    return {
        message["id"]: f"{message['speaker']}: {message['text']} ({source['at']})"
        for source in conversation.sources
        for message in source["messages"]
    }


def our_recalls(running: Running, conversation: datasets.Conversation) -> Iterator[float]:
    """Hits count by their ids, since a reply also quotes look-alikes."""
    client, stored = running.client, {}
    client.call("search", query="anything")  # so that the model is loaded
    wait_for_model(client)
    for turn, text in memories(conversation).items():
        stored[turn] = client.call("remember", memories=[{"text": text}])["memories"][0]["id"]
    while client.call("status")["pending_embeddings"]:
        time.sleep(0.2)
    for question in conversation.questions:
        found = {hit["id"] for hit in client.call("search", query=question.text, limit=HITS)["results"]}
        yield mean(stored[turn] in found for turn in question.evidence)


def peer_recalls(running: Running, conversation: datasets.Conversation) -> Iterator[float]:
    """A turn counts wherever the reply has its opening words."""
    texts = memories(conversation)
    for text in texts.values():
        running.call(running.server.write(text))
    check_finds(running, list(texts.values()))
    for question in conversation.questions:
        reply = running.call(running.server.search(question.text))
        yield mean(holds(reply, texts[turn]) for turn in question.evidence)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable, help="for the peers: one that can load SQLite extensions")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    download(DEFAULT_MODEL)
    for peer in PEERS:
        install(peer, folder, arguments.python)
    scores = []
    for server in (ERSTWHILE, *PEERS):
        recalls: list[float] = []
        for conversation in datasets.locomo(arguments.data / "locomo"):
            with started(server, folder) as running:
                recalls += (our_recalls if server is ERSTWHILE else peer_recalls)(running, conversation)
        scores.append(100 * mean(recalls))
        print(f"{server.name:<20}recall@{HITS} {scores[-1]:.1f} over {len(recalls)} questions", flush=True)
    return int(max(scores) > scores[0])


if __name__ == "__main__":
    sys.exit(main())
