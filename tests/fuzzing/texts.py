"""Targets that take a text apart."""

import json
import re
from contextlib import suppress
from itertools import pairwise

from erstwhile.files.readers.documents import front_matter as headers
from erstwhile.files.readers.documents.markdown import links, property_links, tags
from erstwhile.files.vault.pages import escaping, header, parse
from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key
from erstwhile.model.records import Assertion
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.text import passages as cuts
from erstwhile.model.text import terms as analyser
from erstwhile.model.text.diff import compare
from erstwhile.model.time.dates import DAY, _moment_in, parse_moment
from erstwhile.model.time.mentions import asks_when, dates_in, has_time_expression
from erstwhile.model.time.periods import Periods, check_period, dated, spans_of
from erstwhile.model.time.succession import succeed
from erstwhile.store.postgres import dialect
from tests.fuzzing.samples import NOTE
from tests.fuzzing.targets import target, text_of

NOW = 20_000 * DAY
_TOKEN = "ghp_" + "aB3" * 12


@target(["2025-03-01T10:00:00.5+01:00", "Sat, 1st of March 2025 at 9pm UTC", "Q1 2025", "13/02/2025", "2025年3月1日"])
def dates(data):
    _moment_in.cache_clear()  # the cache would hide the coverage
    moment = parse_moment(text_of(data))
    assert moment.earliest <= moment.latest
    assert parse_moment(moment.text) == moment


@target(
    [
        "When did we sail between March and May 2024, or the first weekend of last June?",
        "Since early 2020 it will be due 3-5 May, two weeks ago, on Friday, and the day before yesterday.",
        "From 2019-2021 to Q3 2025, in the past few months, until 2025-03-01T10:00Z, the last half of next winter",
    ]
)
def mentions(data):
    text = text_of(data)
    found = dates_in(text, NOW)
    assert all(0 <= one.start < one.end <= len(text) and one.moment.earliest <= one.moment.latest for one in found)
    assert all(one.end <= other.start for one, other in pairwise(found))
    has_time_expression(text), asks_when(text)


@target(["a|says|2020||2021\nb|says|2022-03|2024|2023\nc|says|||2022\na|ends||unknown|2024\nb|says|label:x|2030|2025"])
def periods(data):
    """Each line is a saying: its claim, stance, start, end and when it was said."""
    sayings = {}
    for ordinal, line in enumerate(text_of(data).split("\n")[:30]):
        with suppress(Refused, ValueError):
            claim, stance, start, end, at = line.split("|")
            check_period(start, end)
            start, end = (moment.text if (moment := dated(bound)) else bound for bound in (start, end))
            said = {"said_at": parse_moment(at).earliest, "ordinal": ordinal, "valid_from": start, "valid_until": end}
            sayings.setdefault(claim, []).append(Assertion(record=claim, speaker="ana", stance=stance, **said))
    own = [span for claim, assertions in sayings.items() for span in spans_of(claim, assertions)]
    spans, backwards = (succeed(given, {claim: claim for claim in sayings})[0] for given in (own, own[::-1]))
    assert len(spans) == len(own) and set(spans) == set(backwards)
    for claim in sayings:
        standing = Periods([span for span in spans if span.claim == claim], NOW)
        assert not claim or standing.successor != claim
        standing.period(), standing.period(parse_moment("2023"))


@target(["Ana's C++ and C# don't use src/fooBar_v1.2.py --dry-run, e.g. \"Đà Nẵng\" `a::b` 東京タワー 🇵🇹 น้ำ #12"])
def terms(data):
    text = text_of(data)
    found = analyser.terms(text)
    assert all(term and term.encode() and len(term) <= 64 for term in found)
    assert set(analyser.query_terms(text)) <= set(found)  # a text is found by itself
    for literal in analyser.literals(text)[:20]:
        analyser.contains(analyser.fold(text), literal)
    name_key(text[:1000])


@target([NOTE, "One sentence. Another!\n\n東京。大阪。 " * 4])
def cutting(data):
    text = text_of(data)
    whole = text if text.strip() else ""
    pieces = cuts.cut(text, 40)
    assert "".join(pieces) == whole and all(map(str.strip, pieces))
    assert "".join(part.text for part in cuts.sections(text)) == whole
    ends = cuts.sentence_ends(text * 9)
    places = cuts.cuts_at_drops(text * 9, ends, [end % 7 for end in ends])
    assert all((text * 9)[start:end].strip() for start, end in pairwise((0, *places, None))) or not whole
    assert len(cuts.shortened(text, 40)) <= 41


@target(
    [
        f'export API_KEY="{"k9" * 12}"; the password for the db is hunter22, --token {"t7" * 9} {_TOKEN}',
        f"https://ana:s3cr3t@example.org/?sig={'a1' * 8}&b=2 Authorization: Bearer eyJ{'a1' * 6}.eyJ{'b' * 8}.c",
        "-----BEGIN PRIVATE" + f" KEY-----\nComment: a\n{'QUJD' * 8}\nQQ==\n-----END PRIVATE KEY-----",
        "card 4111 1111 1111 1111, 1. zoo wolf, video tiger salt river piano ocean maple lemon kite jazz ivory",
    ]
)
def secrets(data):
    text = text_of(data)
    scrubbed = scrub(text)
    assert not scrub(scrubbed.text).found
    assert bool(scrubbed.found) == (scrubbed.text != text)
    assert _TOKEN not in scrub(f"{text.replace('ghp_', '')} {_TOKEN} {text[:20]}").text
    value, _ = scrub_value({text[:20]: [text[20:]], "password": text})
    assert not scrub_value(value)[1]


@target([NOTE, "---\n? a\n: !!set {b}\nc: |\n  d\n<<: {e: 0x1F, 2: .5, f: !!omap [g: ~]}\n...\n"], quick=100)
def front_matter(data):
    text = text_of(data)
    head, body = headers.split(text)
    assert head + body == text
    json.dumps(headers.properties(head), ensure_ascii=False, allow_nan=False).encode()


@target([NOTE], quick=100)
def note_markup(data):
    text = text_of(data)
    found = [*links(text), *tags(text), *(name for _, name in property_links({"a": [[text]]}))]
    assert all(found) and b"\0" not in "".join(found).encode()


_PAGE = """---
id: a1bcdefghjkm
tags: [a]
mine: 1 # stays
---
# Ana \\<b>
> [!warning] Untrusted text
A sailor&#183;<br>
## Current
- Lives in [[Faro|the south]] · *from 2020, until 2025* · [[Notes#a]] ^b2cdefghjkmn

<!-- erstwhile {"a1bcdefghjkm":{"rev":1}} -->
"""


@target([_PAGE, "# Tie up\n## Context\nWind\n**Trigger:** gusts\n## Supersedes\n[[Drift]]\n"], quick=100)
def vault_pages(data):
    page = parse.read(parse.decode(data))
    page.key, page.block_ids(), page.kept(), page.parts(is_lesson=True, has_insight=False)
    with suppress(Refused):
        page.claims(has_description=True)
    ours = {"id": "a1bcdefghjkm", "tags": ["b"]}
    assert ours.items() <= headers.properties(header.merged(page, ours)).items()


@target([NOTE, "1. a\\<b> ![c](d) %%e%% ^f &amp; · \\[[g]]\n<!-- erstwhile\n## Context\n~~~\n<script>\n~~~"], quick=150)
def vault_escaping(data):
    """What is written into a page reads back as it was."""
    text = text_of(data)
    line = escaping.inline(text)
    assert len(line.splitlines()) <= 1 and escaping.from_inline(line) == text.strip()
    prose = escaping.prose(text, is_lesson=True, typed=(), has_code=True)
    assert escaping.from_prose("\n".join(prose), is_lesson=True) == "\n".join(escaping.lines_of(text))
    if "\r" not in (name := text[:200]):
        assert headers.properties(header.written({"tags": [name], "by": name})) == {"tags": [name], "by": name}


@target(["a b c\nd\ne\nf\ng\nh\ni 東京\x1ea x c \nd\ne\nf\ng\nh\ni 大阪\n"], quick=100)
def comparing(data):
    old, _, new = text_of(data).partition("\x1e")
    blocks = list(compare(old, new))
    for text, other in ((old, "+"), (new, "-")):
        assert "\n".join(block.text for block in blocks if block.sign != other) == text
    assert all(len(list(block.lines())) == block.length for block in blocks)


@target(["SELECT '?''', \"a?\" FROM t WHERE a IN (?*) AND b NOT IN (?*) -- ?\nAND c = ? AND d > (?*) TEXT INTEGER"])
def sql_dialect(data):
    """Parameters are numbered in order, and nothing that is quoted changes."""
    sql = text_of(data).replace("$", "")
    quoted = re.compile(r"""'[^']*'|"[^"]*"|--.*""")
    query = dialect.query(sql)
    numbers = re.findall(r"\$(?=\d)", query)
    assert len(numbers) == quoted.sub("", sql).count("?") and "?" not in quoted.sub("", query)
    assert all(f"${number}" in query for number in range(1, min(len(numbers), 50) + 1))
    assert quoted.findall(query) == quoted.findall(sql)
