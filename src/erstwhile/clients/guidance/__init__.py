"""Advice for agents. The Markdown files here are the one source of the skills, the prompts and the guides."""

from pathlib import Path

_HERE = Path(__file__).parent


def skills() -> dict[str, str]:
    """Each skill's name, which is its folder's too, and its whole SKILL.md."""
    return {file.parent.name: file.read_text(encoding="utf-8") for file in sorted(_HERE.glob("skills/*/SKILL.md"))}


def guides() -> dict[str, str]:
    """Each guide's name and its whole text, with front matter like a skill's."""
    return {file.stem: file.read_text(encoding="utf-8") for file in sorted(_HERE.glob("guides/*.md"))}


def described(text: str) -> tuple[str, str]:
    """The description and the body of a skill or a guide. Each value of their front matter is one plain line."""
    front, _, body = text.removeprefix("---\n").partition("\n---\n")
    return dict(line.split(": ", 1) for line in front.splitlines())["description"], body.lstrip()
