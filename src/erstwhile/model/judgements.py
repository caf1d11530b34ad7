"""What the pair judge says of an earlier sentence and a later one."""

from dataclasses import dataclass
from typing import Literal

JudgementLabel = Literal["replaces", "both", "same", "unsure"]

# The earlier sentence, and then the later one.
SentencePair = tuple[str, str]

# The probability that a label needs where a wrong guess costs more than usual. It was chosen on the development pairs.
VERY_SURE = 0.95


@dataclass(frozen=True, slots=True)
class Judgement:
    """Whether the later sentence replaces the earlier, both hold, or they say the same.

    The three probabilities add up to one. All are zero for a pair that the judge can't read.
    """

    label: JudgementLabel
    replaces: float = 0
    both: float = 0
    same: float = 0


UNREADABLE = Judgement("unsure")
