"""Advice for agents. The Markdown files here are the one source of the skills, the prompts and the guides."""

from pathlib import Path

_HERE = Path(__file__).parent


def skills() -> dict[str, str]:
    """Return each skill's whole SKILL.md by its name, which is its folder's too."""
    return {file.parent.name: file.read_text(encoding="utf-8") for file in sorted(_HERE.glob("skills/*/SKILL.md"))}


def guides() -> dict[str, str]:
    """Return each guide's whole text by its name. It has front matter like a skill's."""
    return {file.stem: file.read_text(encoding="utf-8") for file in sorted(_HERE.glob("guides/*.md"))}


def described(text: str) -> tuple[str, str]:
    """Return the description and the body of a skill or a guide. Each value of its front matter is one line."""
    front, _, body = text.removeprefix("---\n").partition("\n---\n")
    properties = dict(line.split(": ", 1) for line in front.splitlines())
    return properties["description"], body.lstrip()
