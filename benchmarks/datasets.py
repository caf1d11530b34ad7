"""LoCoMo and BEAM, as sources to ingest and questions with the ids of the messages that answer them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Question:
    text: str
    category: str
    evidence: frozenset[str]
    original: frozenset[str] = frozenset()
    updated: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Conversation:
    name: str
    sources: list[dict[str, Any]]  # the arguments of one `ingest` each
    questions: list[Question]


def locomo(folder: Path) -> Iterator[Conversation]:
    for file in sorted(folder.glob("*.json")):
        for sample in json.loads(file.read_text(encoding="utf-8")):
            talk = sample["conversation"]
            sources = [
                {"title": name, "at": talk[f"{name}_date_time"], "messages": [_turn(turn) for turn in turns]}
                for name, turns in talk.items()
                if re.fullmatch(r"session_\d+", name)
            ]
            known = {message["id"] for source in sources for message in source["messages"]}
            asked = (
                Question(qa["question"], str(qa["category"]), _turn_ids(qa["evidence"]) & known)
                for qa in sample["qa"]
                if qa["category"] <= 4
            )
            yield Conversation(sample["sample_id"], sources, [question for question in asked if question.evidence])


def _turn(turn: dict[str, Any]) -> dict[str, str]:
    image = f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    return {"id": turn["dia_id"], "speaker": turn["speaker"], "text": turn["text"] + image}


def _turn_ids(evidence: list[str]) -> frozenset[str]:
    return frozenset(f"D{int(a)}:{int(b)}" for a, b in re.findall(r"D:?(\d+):(\d+)", " ".join(evidence)))


def beam(folder: Path) -> Iterator[Conversation]:
    for file in sorted(folder.glob("*/chat.json")):
        batches = json.loads(file.read_text(encoding="utf-8"))
        probes = json.loads((file.parent / "probing_questions" / "probing_questions.json").read_text(encoding="utf-8"))
        sources = [
            {"title": f"batch {number}", "messages": [_message(m) for turn in batch["turns"] for m in turn]}
            for number, batch in enumerate(batches, 1)
        ]
        asked = (_probe(category, probe) for category, group in probes.items() for probe in group)
        yield Conversation(file.parent.name, sources, [question for question in asked if question.evidence])


def _message(message: dict[str, Any]) -> dict[str, str]:
    text = re.sub(r"\s*->->[^\n]*\s*\Z", "", message["content"])
    return {"id": str(message["id"]), "speaker": message["role"], "text": text}


def _probe(category: str, probe: dict[str, Any]) -> Question:
    ids = probe.get("source_chat_ids")
    marked = ids if isinstance(ids, dict) else {}
    return Question(
        probe["question"], category, _ids(ids), _ids(marked.get("original_info")), _ids(marked.get("updated_info"))
    )


def _ids(value: Any) -> frozenset[str]:
    if isinstance(value, dict | list):
        return frozenset().union(*map(_ids, value.values() if isinstance(value, dict) else value))
    return frozenset() if value is None else frozenset({str(value)})
