"""How often each detector reads a file that isn't UTF-8 exactly right.

    python -m benchmarks.encodings PATH

PATH is a clone of obsidianmd/obsidian-help. Detectors that aren't installed are left out.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

WESTERN = ("fr", "de", "es", "pt", "it", "sv", "da")
CODE_PAGES = {
    "Windows-1252": [(language, "cp1252") for language in (*WESTERN, "en")],
    "Other Windows": [
        *[(language, "cp1250") for language in ("pl", "cs", "hu")],
        *[("ru", "cp1251"), ("uk", "cp1251"), ("el", "cp1253"), ("tr", "cp1254"), ("he", "cp1255"), ("ar", "cp1256")],
    ],
    "East Asian": [("zh", "gbk"), ("zh-TW", "big5"), ("ja", "shift_jis"), ("ko", "euc_kr")],
    "Mac, KOI8, ISO": [("fr", "mac_roman"), ("de", "mac_roman"), ("ru", "koi8_r"), ("pl", "iso8859_2")],
    "UTF-16": [(language, name) for language in ("en", "ru") for name in ("utf-16", "utf-16-le", "utf-16-be")],
}
SHAPES = ("30 characters", "1 line", "10 lines", "1 line after English")
DETECTORS = {
    "erstwhile.files.readers.decoding": lambda module, data: module.decode(data),
    "chardet": lambda module, data: data.decode(module.detect(data)["encoding"]),
    "charset_normalizer": lambda module, data: str(module.from_bytes(data).best()),
    "chardetng_py": lambda module, data: data.decode(module.detect(data)),
    "cchardet": lambda module, data: data.decode(module.detect(data)["encoding"]),
}


def lines_in(folder: Path) -> list[str]:
    notes = [path.read_text(encoding="utf-8") for path in sorted(folder.rglob("*.md"))]
    return [line for note in notes for line in note.split("\n") if 30 <= len(line) <= 300]


def cases(root: Path, count: int, seed: int) -> Iterator[tuple[str, str, str, bytes]]:
    """Yield each file's group, shape, text and bytes."""
    chance = random.Random(seed)
    english = [line for line in lines_in(root / "en") if line.isascii()]
    for group, pairs in CODE_PAGES.items():
        for language, encoding in pairs:
            lines = [line for line in lines_in(root / language) if not line[:30].isascii()]
            lines = [line for line in lines if line.encode(encoding, "replace").decode(encoding) == line]
            for _ in range(count):
                texts = (
                    chance.choice(lines)[:30],
                    chance.choice(lines),
                    "\n".join(chance.choices(lines, k=10)),
                    "\n".join([*chance.choices(english, k=200), chance.choice(lines)]),
                )
                for shape, text in zip(SHAPES, texts, strict=True):
                    yield group, shape, text, text.encode(encoding)


def score(name: str, read: Callable[[bytes], str], files: list[tuple[str, str, str, bytes]]) -> None:
    right = Counter()
    tried = Counter()
    for group, shape, text, data in files:
        tried[group, shape] += 1
        try:
            right[group, shape] += read(data) == text
        except (ValueError, TypeError, LookupError, AttributeError):
            continue  # it named no encoding, or one that doesn't fit
    print(f"{name}: {right.total() / tried.total():.1%} of {tried.total():,}; by {', '.join(SHAPES)}")
    for group in CODE_PAGES:
        print(f"  {group:16}", *[f"{right[group, shape] / tried[group, shape]:5.0%}" for shape in SHAPES])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--count", type=int, default=15, help="files for each language, encoding and shape")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    files = list(cases(arguments.path, arguments.count, arguments.seed))
    for name, read in DETECTORS.items():
        if find_spec(name.partition(".")[0]):
            module = import_module(name)
            score(name, lambda data, read=read, module=module: read(module, data), files)


if __name__ == "__main__":
    main()
