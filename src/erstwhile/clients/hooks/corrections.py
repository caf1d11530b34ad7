"""What the person typed to correct an agent, found again from the matter that it was about."""

import re
from dataclasses import dataclass

from erstwhile.model.records import REAL, Passage, Record
from erstwhile.model.text.directives import correction_in
from erstwhile.recall.audience import Audience
from erstwhile.recall.standing import is_rule
from erstwhile.recall.state.status import status_of
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_PERSON = ("user", "human")
_MAX_SOURCES = 500
_SHORT_PROMPT_CHARS = 500
_MAX_READ = 200
# How many passages after a match its correction may come.
_NEARBY = 6


@dataclass(frozen=True, slots=True)
class Rivals:
    """Tools of which a project uses one, and the words of a prompt that calls for one without naming it."""

    tools: tuple[str, ...]
    matter: str

    def are_named_in(self, text: str) -> bool:
        return bool(re.search(rf"(?<![\w./-])(?:{'|'.join(self.tools)})(?![\w/-])", text, re.IGNORECASE))

    def are_called_for(self, prompt: str) -> bool:
        return self.are_named_in(prompt) or bool(re.search(self.matter, prompt, re.IGNORECASE))


_PACKAGES = (
    r"\b(?:add|install|upgrade|update|bump|remove|pull in)\b.{0,60}"
    r"\b(?:dependenc(?:y|ies)|deps?|packages?|librar(?:y|ies))\b"
    r"|^\W*(?:please |can you )?(?:re|un)?install\b|\block ?file\b|\bpackage manager\b"
)
# "No, use pnpm" shares no word with "add a dependency", and the model finds them far apart.
RIVALS = (
    Rivals(("npm", "pnpm", "yarn", "bun"), _PACKAGES),
    Rivals(("pip", "uv", "poetry", "pipenv", "conda", "pdm"), _PACKAGES),
    Rivals(("jest", "vitest", "mocha"), r"\b(?:run|write|add)\b.{0,30}\btests?\b"),
    Rivals(("pytest", "unittest"), r"\b(?:run|write|add)\b.{0,30}\btests?\b"),
    Rivals(("eslint", "biome", "prettier"), r"\b(?:lint(?:er|ing)?|formatter|reformat)\b"),
    Rivals(("ruff", "flake8", "pylint"), r"\b(?:lint(?:er|ing)?|formatter|reformat)\b"),
)
_TOOLS = "|".join(tool for rivals in RIVALS for tool in rivals.tools)
_USES_A_TOOL = re.compile(rf"\buses? `?(?:{_TOOLS})\b", re.IGNORECASE)
_CLAUSE = re.compile(r"[^.,;:!?\n]+\??")


def is_typed(view: View, passage: Passage) -> bool:
    """Tell whether the person typed a passage to an agent."""
    return passage.speaker.lower() in _PERSON and view.record(passage.record).type == "conversation"


def correction_of(view: View, passage: Passage) -> str:
    """Return the words with which a passage corrects an agent, or an empty string."""
    if passage.piece or not is_typed(view, passage):
        return ""
    return correction_in(passage.text, is_rejection=passage.step == "rejection") or _tool_chosen_in(passage.text)


def _tool_chosen_in(prompt: str) -> str:
    """Return the clause of a short prompt that says which tool to use, as in "add zod, and use pnpm"."""
    if len(prompt) > _SHORT_PROMPT_CHARS:
        return ""
    for clause in _CLAUSE.findall(prompt):
        if "?" not in clause and _USES_A_TOOL.search(clause):
            return str(clause).strip()
    return ""


def correction_after(view: View, passage: Passage) -> Passage | None:
    """Return what the person typed next, if that came soon and was a correction."""
    following = view.ledger.passages(view.position, passage.record, start=passage.ordinal + 1, limit=_NEARBY)
    typed = next((later for later in following if not later.piece and is_typed(view, later)), None)
    return typed if typed and correction_of(view, typed) else None


def choice_among(audience: Audience, rivals: Rivals) -> Record | Passage | None:
    """Return the latest correction or rule in reach that names one of the rival tools."""
    view = audience.view
    queries = view.tables.brief
    in_reach = Selection(shares=audience.reach.shares, worlds=[REAL], kinds=["claim", "note"])
    records = queries.opening_with_any(view.position, in_reach, rivals.tools, limit=_MAX_READ)
    choices: list[Record | Passage] = [
        record for record in records if rivals.are_named_in(record.text) and _is_binding(audience, record)
    ]
    own = Selection(projects=[audience.reach.project], worlds=[REAL], kinds=["source"], types=["conversation"])
    sources = [source.id for source in queries.newest(view.position, own, other_than=[], limit=_MAX_SOURCES)]
    for passage in queries.said_with_any(view.position, sources, _PERSON, rivals.tools, limit=_MAX_READ):
        if rivals.are_named_in(correction_of(view, passage)) and audience.is_told_passage(passage):
            choices.append(passage)
    return max(choices, key=lambda choice: choice.at or 0, default=None)


def _is_binding(audience: Audience, record: Record) -> bool:
    view = audience.view
    if record.type != "preference" and not is_rule(view, record):
        return False
    return audience.is_told(record) and status_of(view, record) == "current"
