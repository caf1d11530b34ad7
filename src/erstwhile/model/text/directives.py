"""Tells by its wording, in English, whether a text lays down a rule, corrects an agent, or only logs a chore."""

import re

# Every rule that `states_a_rule` accepts has one of these, so that a database can narrow the search.
RULE_WORDS = ("never", "always", "don", "do not", "avoid", "must", "only", "use ", "before", "every")

_OPENING_CHARS = 300
_CHORE_CHARS = 120
_MAX_CORRECTION_CHARS = 400
_READ_CHARS = 2_000

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_COMMAND = r"(?:never(?! mind)|always|don['\u2019]?t(?! (?:know|worry|think|see|understand))|do not|avoid|only use)\b"
_CHOICE = r"use\b.{1,80}\b(?:not|never|instead|rather than|only|always)\b"
_RULE = re.compile(
    rf"(?:^|[:;,.] )\W*(?:please |we |you )?(?:{_COMMAND}|{_CHOICE})"
    r"|^use (?!of\b|cases?\b)|\bmust(?! have been)\b|\bshould (?:never|always)\b"
    r"|^(?:run|update|ask|check|add|write)\b.{1,80}\b(?:before|after every|for every)\b",
    re.IGNORECASE,
)
_OBJECTION = re.compile(r"\W*(?:no+|nope|wrong|stop|wait|actually)\s*[,.!:;\u2014-]|no (?:use|we|don)", re.IGNORECASE)
_LASTING = re.compile(
    rf"^\W*(?:please |we |you should )?(?:never(?! mind)|always|only use|{_CHOICE}|use \S+(?: here| please)?\W*$)"
    r"|^we (?:don['\u2019]?t |do not )?use\b|\b(?:from now on|i told you|in (?:the )?future)\b",
    re.IGNORECASE,
)
_CHORE = re.compile(
    r"(?:chore\b|wip\b|(?:bump(?:ed)?|fix(?:ed)?|renamed?|updated?|upgraded?|removed?|deleted?|add(?:ed)?|tweak(?:ed)?"
    r"|merged?|rebased?|revert(?:ed)?|reformat(?:ted)?|formatted|tid(?:y|ied)|clean(?:ed)? up|refactor(?:ed)?"
    r"|ran|reran|re-ran|checked|looked|pushed|committed) )",
    re.IGNORECASE,
)
_EXPLAINS = re.compile(r"\b(?:because|since|so that|otherwise|until|is|are|needs?|breaks?)\b", re.IGNORECASE)


def states_a_rule(text: str) -> bool:
    """Tell whether a text opens with a standing instruction, such as "Never force-push to main"."""
    opening = text[:_OPENING_CHARS].strip().partition("\n")[0]
    return not opening.endswith("?") and bool(_RULE.search(opening))


def logs_a_chore(text: str) -> bool:
    """Tell whether a text only notes a small piece of work, such as "Bump urllib3", and explains nothing."""
    if len(text) > _CHORE_CHARS or _EXPLAINS.search(text) or states_a_rule(text):
        return False
    return bool(_CHORE.match(text))


def correction_in(prompt: str) -> str:
    """Return the part of a prompt that corrects the agent, or an empty string. A question corrects nothing."""
    sentences = _SENTENCE_END.split(prompt[:_READ_CHARS].strip())
    statements = [sentence for sentence in sentences if not sentence.endswith("?")]
    is_short = len(prompt) <= _MAX_CORRECTION_CHARS
    if is_short and statements == sentences and _OBJECTION.match(prompt):
        return prompt.strip()
    # A long prompt is a plan or something pasted, whose orders are for that task alone.
    if len(prompt) > _READ_CHARS:
        return ""
    return " ".join(sentence for sentence in statements if _LASTING.search(sentence))
