"""Telling prose from everything else, and naming what a file is when it isn't prose."""

import json
import re

from erstwhile.files.readers.file import File

_MARKDOWN_SUFFIXES = frozenset({".md", ".markdown", ".mdx", ".mdown", ".mkd"})
_TEXT_SUFFIXES = frozenset({".txt", ".text", ".rst", ".org"})
_OTHER_SUFFIXES = {
    "JSON of an unknown shape": ".json .jsonl .ndjson .ipynb .canvas",
    "HTML or XML": ".html .htm .xhtml .xml .svg",
    "a table": ".csv .tsv",
    "a log": ".log",
    "subtitles": ".srt .vtt",
    "source code or configuration": (
        ".base .bash .bat .c .cc .cfg .clj .cmake .conf .cpp .cs .css .dart .el .env .ex .go .gradle .h .hpp .hs .in"
        " .ini .java .jl .js .jsx .kt .lock .lua .m .mjs .mk .php .pl .properties .proto .ps1 .py .pyi .r .rb .rs"
        " .f .f90 .f95 .mako .pxd .pyx"
        " .scala .scss .sh .sql .svelte .swift .tex .tf .toml .ts .tsx .vue .yaml .yml .zsh"
    ),
}
_BY_SUFFIX = {suffix: name for name, suffixes in _OTHER_SUFFIXES.items() for suffix in suffixes.split()}
_BUILD_FILES = frozenset({"makefile", "dockerfile", "gemfile", "justfile", "procfile", "cmakelists.txt"})
_SIGNATURES = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive or an office document",
    b"{\\rtf": "rich text",
    b"-----BEGIN ": "a key or certificate",
}

_MARKUP = re.compile(r"\s*+(?:<!--.*?-->\s*+)?<(?:!doctype\s|\?xml\s|(?:html|head|body)[\s>])", re.I | re.DOTALL)
_JSON_START = re.compile(r'[\s\[]*+\{\s*+"[^"\n]*+"\s*+:|\s*+\[[\s\[]*+(?:"[^"\n]*+"|-?[\d.]++)\s*+,|\s*+\[{8}')
_CODE_LINE = re.compile(
    r"[{}]$|\);$|^(?:def|class) \w+[(:]|^import [\w.]+;?$|^from [\w.]+ import |^#include\b"
    r"|^(?:export |const |let |var )?[\w.]+ ?= ?\S|^return\b|^[\w.]+\(.*\)$"
)
_WORD = re.compile(r"[^\W\d_]{2,}+[,.]? |[\u3040-\u30ff\u4e00-\u9fff]")


def other_format(file: File) -> str | None:
    """Return what the file looks like, such as "a PDF", or None for text and Markdown."""
    for signature, name in _SIGNATURES.items():
        if file.head_bytes.startswith(signature):
            return name
    if file.head is None:
        return "binary data"
    if _is_json(file.head, whole=file.is_whole_in_head):
        return "JSON of an unknown shape"
    if _MARKUP.match(file.head):
        return "HTML or XML"
    return None if file.suffix in _MARKDOWN_SUFFIXES else _other_text(file, file.head)


def _other_text(file: File, head: str) -> str | None:
    if file.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[file.suffix]
    if file.path.name.lower() in _BUILD_FILES or _is_code(head):
        return "source code or configuration"
    if not file.suffix or file.suffix in _TEXT_SUFFIXES or _is_wordy(head):
        return None
    return "data rather than prose"


def _is_json(head: str, *, whole: bool) -> bool:
    if _JSON_START.match(head):
        return True
    try:
        return whole and isinstance(json.loads(head), dict | list)
    except (ValueError, RecursionError):
        return False


def _is_code(head: str) -> bool:
    lines = [line for line in map(str.strip, head.splitlines()) if line]
    code = sum(1 for line in lines if _CODE_LINE.search(line[:200]))
    return head.startswith(("#!/", "<?php")) or ("```" not in head and code >= max(2, len(lines) * 0.4))


def _is_wordy(head: str) -> bool:
    """Return whether the text is mostly words and hardly any symbols, as prose named "notes.bak" must be."""
    sample = head[:2000].replace("\n", " ") + " "
    words = sum(map(len, _WORD.findall(sample)))
    symbols = sum(map(sample.count, "()=_{}$;"))
    return words >= len(sample) * 0.6 and symbols <= len(sample) / 100
