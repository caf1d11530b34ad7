"""What a language model is: a prompt goes in, and text comes out."""

from typing import Protocol

ANSWER_BYTES = 256_000


class BadAnswer(Exception):
    """The model works, but not on this prompt. The message is a few fixed words, by which such answers are counted."""


class Late(BadAnswer):
    def __init__(self) -> None:
        super().__init__("no answer in time")


class LanguageModel(Protocol):
    name: str

    def answer(self, prompt: str) -> str:
        """Raises `BadAnswer`, or `Unavailable` where no other prompt would fare better."""
