"""What the check for secrets redacts in real Claude Code transcripts, and how fast it runs.

    python -m benchmarks.redaction FOLDER [--show] [--planted FILE ...]

`--show` prints each distinct redaction in its context, secret included, so that a reader can judge it.
`--planted` takes reports in CredSweeper's JSON, and counts how many of their values are redacted here.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path

from erstwhile.files.readers.chats import claude_code
from erstwhile.files.readers.file import File
from erstwhile.model.secrets import find_secrets, scrub

_CONTEXT = 50
_NO_SECRETS = ("Salt", "Nonce", "UUID")


def messages(path: Path) -> Iterator[str]:
    """Yield what an import keeps of a transcript."""
    for material in claude_code.read(File(path)):
        for part in material.parts:
            yield part.text


def commands(path: Path) -> Iterator[str]:
    """Yield the shell commands that the agent ran."""
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if '"Bash"' not in line:
                continue
            content = json.loads(line).get("message", {}).get("content")
            for block in content if isinstance(content, list) else []:
                if block.get("name") == "Bash":
                    yield block["input"].get("command", "")


def report(name: str, texts: list[str], *, show: bool) -> None:
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    started = time.process_time()
    redacted = [text for text in texts if scrub(text).found]
    speed = megabytes / (time.process_time() - started)
    contexts = [
        f"{hit.kind}: {text[max(hit.start - _CONTEXT, 0) : hit.start]}«{text[hit.start : hit.end]}»"
        for text in redacted
        for hit in find_secrets(text)
    ]
    print(f"{name}: {len(texts):,} texts, {megabytes:.1f} MB, {len(contexts)} redactions, {speed:.1f} MB/s")
    if show:
        for context in dict.fromkeys(contexts):
            print(f"  {context!r}")


def report_planted(paths: list[Path]) -> None:
    """Count the distinct findings of one line whose value does not survive in that line."""
    cases = set()
    for path in paths:
        for finding in json.loads(path.read_text(encoding="utf-8")):
            lines = finding["line_data_list"]
            if len(lines) == 1 and finding["rule"] not in _NO_SECRETS:
                cases.add((lines[0]["line"], lines[0]["value"]))
    redacted = sum(value not in scrub(line).text for line, value in cases)
    print(f"planted: {redacted} of {len(cases)} redacted")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--planted", type=Path, nargs="+")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.rglob("*.jsonl"))
    if not paths:
        parser.error(f"{arguments.folder} holds no .jsonl transcripts.")
    for read in (messages, commands):
        report(read.__name__, [text for path in paths for text in read(path)], show=arguments.show)
    if arguments.planted:
        report_planted(arguments.planted)


if __name__ == "__main__":
    main()
