"""Search and the prompt hook in several languages, on the translations of Obsidian's help.

    python -m benchmarks.languages VAULT [--languages ru de ...] [--model NAME_OR_FOLDER]

VAULT is a clone of obsidianmd/obsidian-help. Each language is a memory of the same pages, without their properties.
A page's `description` asks for that page, and so does a sentence of a page outside the memory that links to it.
"""

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.prompt import reminders
from erstwhile.model.records import Author
from erstwhile.system.settings import load_settings

PAGES = 40
LINKS_TO_A_PAGE = 2
TOP = 3
# Model-written: the same questions and chores in each language, none of which the help answers.
UNRELATED = json.loads(Path(__file__).with_name("language_questions.json").read_text(encoding="utf-8"))
LINK = re.compile(r"\[\[([^]|#]+)[^]|]*(?:\|([^]]+))?]]")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=。)|\n")


@dataclass(frozen=True)
class Page:
    title: str
    description: str
    text: str


@dataclass(frozen=True)
class Asked:
    """A query, and the title of the page that answers it."""

    query: str
    answer: str


def pages_in(folder: Path) -> dict[str, Page]:
    """Return a translation's pages by their permalinks, which all languages share."""
    pages = {}
    for path in sorted(folder.rglob("*.md")):
        _, front_matter, text = path.read_text(encoding="utf-8").split("---\n", 2)
        properties = YAML(typ="safe").load(front_matter)
        pages[properties["permalink"]] = Page(path.stem, properties.get("description") or "", text)
    return pages


def chosen_permalinks(vault: Path) -> list[str]:
    """Return the shortest English pages that have a description and are more than a list of links."""
    pages = pages_in(vault / "en")
    described = [permalink for permalink, page in pages.items() if page.description and len(page.text) > 1_000]
    return sorted(described, key=lambda permalink: len(pages[permalink].text))[:PAGES]


def linking_sentences(outside: list[Page], title: str) -> Iterator[Asked]:
    """Yield the sentences whose one link leads to this title, as a reader sees them."""
    for page in outside:
        for sentence in SENTENCE_END.split(page.text):
            targets = [link[1].split("/")[-1] for link in LINK.finditer(sentence)]
            around = LINK.sub("", sentence)
            if targets == [title] and len(around.encode()) >= 40 and "|" not in around:
                yield Asked(LINK.sub(lambda link: link[2] or link[1], sentence).strip("->* "), title)


def measure(vault: Path, language: str, model: str) -> dict[str, str]:
    pages = pages_in(vault / language)
    stored = [pages.pop(permalink) for permalink in chosen_permalinks(vault)]
    descriptions = [Asked(page.description, page.title) for page in stored if page.description]
    links = []
    for page in stored:
        links += list(linking_sentences(list(pages.values()), page.title))[:LINKS_TO_A_PAGE]
    with TemporaryDirectory() as home:
        config = "pair_judge = false\n"
        if model:
            config += f"[embedder]\nmodel = {json.dumps(model)}\n"
        Path(home, "config.toml").write_text(config, encoding="utf-8")
        owner = Author("benchmark", "cli", "owner")
        session = Session(load_settings(home), owner, project="global", background=False, trusts=True)
        with LocalMemory(session) as memory:
            for page in stored:
                memory.ingest(text=page.text, title=page.title)
            session.embeddings.embed_all(session.space(), lambda _: None)
            return _figures(memory, descriptions, links, UNRELATED[language])


def _figures(
    memory: LocalMemory, descriptions: list[Asked], links: list[Asked], unrelated: list[str]
) -> dict[str, str]:
    session = memory.session
    embedder = session.embeddings.model.get(wait=None)
    related = [asked.query for asked in descriptions]
    queries = [*related, *(asked.query for asked in links), *unrelated]
    replies = {query: memory.search(query=query, limit=TOP, detail="full") for query in queries}

    def is_found(asked: Asked) -> bool:
        return any(hit["title"] == asked.answer for hit in replies[asked.query]["results"])

    def is_pushed(prompt: str) -> bool:
        event = Event.of(session.settings, {"cwd": str(session.settings.home), "prompt": prompt})
        return bool(reminders(session.space(), embedder, event, set()))

    outcomes = {
        "found by description": [is_found(asked) for asked in descriptions],
        "found by link": [is_found(asked) for asked in links],
        "related, weak": ["weak" in replies[query] for query in related],
        "unrelated, weak": ["weak" in replies[query] for query in unrelated],
        "related, pushed": [is_pushed(query) for query in related],
        "unrelated, pushed": [is_pushed(query) for query in unrelated],
    }
    return {name: f"{sum(results)}/{len(results)}" for name, results in outcomes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("vault", type=Path)
    parser.add_argument("--languages", nargs="+", choices=list(UNRELATED), default=list(UNRELATED))
    parser.add_argument("--model", default="", help="an embedding model other than the default")
    arguments = parser.parse_args()
    for language in arguments.languages:
        print(language, json.dumps(measure(arguments.vault, language, arguments.model)), flush=True)


if __name__ == "__main__":
    main()
