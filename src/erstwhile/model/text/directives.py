"""Tells by its wording, in English, whether a text lays down a rule, corrects an agent, or only logs a chore."""

import re

# Every rule that `states_a_rule` accepts has one of these, so that a database can narrow the search.
RULE_WORDS = ("never", "always", "don", "do not", "avoid", "must", "only", "use ", "no ", "before", "every")

_OPENING_CHARS = 300
_CHORE_CHARS = 120
_MAX_CORRECTION_CHARS = 400
_READ_CHARS = 2_000

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_PASTE_START = re.compile(r"```|:\s*\n")  # what follows may be output, and so text from outside
_COMMAND = r"(?:never(?! mind)|always|don['\u2019]?t(?! (?:know|worry|think|see|understand))|do not|avoid|only use)\b"
_CHOICE = r"use\b.{1,80}\b(?:not|never|instead|rather than|only|always)\b"
_RULE = re.compile(
    rf"(?:^|[:;,.] )\W*(?:please |we |you )?(?:{_COMMAND}|{_CHOICE})"
    r"|^no [\w-]+ing (?:to|on|in|without)\b|^use (?!of\b|cases?\b)|\bmust(?! have been)\b|\bshould (?:never|always)\b"
    r"|^(?:run|update|ask|check|add|write)\b.{1,80}\b(?:before|after every|for every)\b",
    re.IGNORECASE,
)
_OBJECTION = re.compile(
    rf"(?:no+|nope|wrong|stop|wait|actually)\s*[,.!:;\u2014-]|no (?:use|we|don)|(?:please )?{_COMMAND}|stop \w+ing\b",
    re.IGNORECASE,
)
_FOR_THE_MOMENT = re.compile(
    r"\b(?:for now|this time|yet|hang on|hold on|let['\u2019]?s (?:talk|discuss|see)|try again|keep going)\b",
    re.IGNORECASE,
)
_LASTING = re.compile(
    rf"^(?:- )?(?:please |we |you should )?(?:never(?! mind)|always|only use|{_CHOICE}|use \S+(?: here| please)?\W*$)"
    r"|^we (?:don['\u2019]?t |do not )?use\b|\b(?:from now on|i told you)\b",
    re.IGNORECASE,
)
_CHORE = re.compile(
    r"(?:chore\b|wip\b|typo\b|(?:small|minor|quick) (?:fix|clean-?up|tweak|refactor)"
    r"|(?:bump(?:ed)?|fix(?:ed)?|renamed?|updated?|upgraded?|removed?|deleted?|add(?:ed)?|tweak(?:ed)?"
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


def correction_in(typed: str, *, is_rejection: bool = False) -> str:
    """Return the part of what a person typed that corrects the agent, or an empty string.

    A question corrects nothing, and neither does an order that is only for the moment.
    """
    # A long text is a plan or something pasted, whose orders are for that task alone.
    if len(typed) > _READ_CHARS or _FOR_THE_MOMENT.search(typed):
        return ""
    typed = _PASTE_START.split(typed.strip())[0].strip()
    if " " not in typed:
        return ""
    sentences = _SENTENCE_END.split(typed)
    statements = [sentence for sentence in sentences if "?" not in sentence]
    is_objection = is_rejection or bool(_OBJECTION.match(typed))
    if is_objection and any(statements) and len(typed) <= _MAX_CORRECTION_CHARS:
        return typed
    return " ".join(sentence for sentence in statements if _LASTING.search(sentence))
