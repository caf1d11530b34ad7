"""Characters that draw nothing, or move what follows them, spelled out so that text can't hide from its reader."""

import json
import re
import unicodedata

# Control characters, direction overrides, zero-width marks and tag characters. Joiners stay: scripts need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e01ef]"
)
# Letters and marks by their category, but they draw nothing: fillers, variation selectors, the blank Braille cell.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]")


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda match: f"<U+{ord(match[0]):04X}>", text.replace("\r\n", "\n"))


def escaped(json_text: str) -> str:
    """JSON that decodes to the same value."""
    return _INVISIBLE.sub(lambda match: json.dumps(match[0])[1:-1], json_text)


def exposed(text: str) -> str:
    """Stricter than `visible`, for text that the owner judges: also joiners, odd spaces, tabs and line breaks."""
    return re.sub("[^ -~]", lambda match: f"<U+{ord(match[0]):04X}>" if _draws_nothing(match[0]) else match[0], text)


def _draws_nothing(character: str) -> bool:
    return unicodedata.category(character)[0] in "CZ" or bool(_BLANK.match(character))
