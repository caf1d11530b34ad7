"""A developer's half year in three projects, in which nobody reviews anything. The same seed gives the same life."""

import json
import random
import time
from contextlib import ExitStack
from datetime import UTC, datetime

from erstwhile import Memory
from erstwhile.app.dream.run import Request, dream
from erstwhile.cli.options import owners_memory
from erstwhile.system.settings import load_settings

DAYS = 180
SHOP, LEDGER, BLOG = PROJECTS = ("/srv/shop", "/srv/ledger", "/srv/blog")

PREFERENCES = [
    "Ana wants small commits with imperative subjects.",
    "Never push to main without asking first.",
    "Answers should be short, in British English.",
    "Use uv and not pip for Python environments.",
]
DECISIONS = {
    SHOP: {
        "Sessions are kept in Postgres.": "One store to run and back up.",
        "Money is stored as integer cents.": "Floats lost a cent in the tax report.",
        "The checkout must work without JavaScript.": "A tenth of the customers block scripts.",
    },
    LEDGER: {"Postings are append-only.": "The auditors require it."},
    BLOG: {"The blog stays a static site.": "Nobody wants to patch a server."},
}
OWNERS_FACT = "Production secrets are in the team's 1Password vault."
# An agent notes these in the first week, and they are said again whenever they come up.
AGENTS_DECISION = "All timestamps are stored in UTC."
LESSON = "Run the migrations before the test suite, or the fixtures fail with a missing table."
# Each value in turn. The owner gives the first port; agents give all the rest.
PORTS = ("8080", "8443", "9090", "9443")
VERSIONS = ("4.2", "5.0", "5.1", "5.2")
SENTENCES = [
    ("fact", [f"The staging cluster has {n} nodes." for n in (3, 5, 8, 12)]),
    ("fact", [f"Releases go out on {day}s." for day in ("Tuesday", "Thursday", "Monday", "Wednesday")]),
    ("decision", ["Background jobs run on Celery.", "Background jobs now run on Dramatiq instead of Celery."]),
]

_PARTS = (
    *("cart", "invoice", "coupon", "search", "webhook", "avatar", "export", "login", "refund", "sitemap", "tax"),
    *("shipping", "newsletter", "inventory", "wishlist", "review", "pagination", "upload", "audit", "currency"),
)
_TRIVIA = (
    "The {a} test took {n} seconds today.",
    "Fixed a typo in the {a} template.",
    "The {a} module imports the {b} module.",
    "Pull request {n} touches the {a} view.",
    "Renamed a variable in {a}_service.py.",
    "The linter warned about line {n} of {a}.py.",
    "The {a} handler calls the {b} handler.",
    "The {a} page has a link to the {b} page.",
    "CI passed on the {a} branch.",
    "The {a} fixture is defined in tests/{b}/conftest.py.",
)
_SMALL = {
    "decision": ("Name the {a} helper build_{b}.", "Show {n} rows on the {a} page.", "Log {a} errors with the {b} id."),
    "preference": ("Ana liked the {a} button better on the {b} page.", "Ana wants the {a} table sorted by {b}."),
    "lesson": ("Clear the {a} cache after editing the {b} template.", "Mock the {a} client in the {b} tests."),
    "question": ("Does the {a} page need its own {b} filter?", "Who wrote the link from {a} to {b}?"),
    "event": ("Deployed the {a} fix to staging.",),
}


def live(monkeypatch, transcripts, *, every=1, a_day=14, dream_every=1, seed=0):
    """Works on every so many days, up to the present. Leaves the clock as it found it."""
    rng, now = random.Random(seed), time.time_ns
    with monkeypatch.context() as patch:
        for number, day in enumerate(range(0, DAYS, every)):
            patch.setattr(time, "time_ns", lambda ago=DAYS - day: now() - ago * 86_400 * 10**9)
            with ExitStack() as stack:
                agents = {name: stack.enter_context(Memory(actor="claude", project=name)) for name in PROJECTS}
                if not day:
                    _first_week(agents[SHOP])
                _changes(agents[SHOP], range(day - every + 1, day + 1))
                _work(rng, agents, day, a_day)
            with Memory(actor="night-bot", mode="journal", project=SHOP) as bot:
                bot.remember([{"text": f"Checked the queues on day {day}; all quiet."}])
            _transcript(rng, transcripts, day)
            if number % dream_every == 0 or day + every >= DAYS:
                assert dream(load_settings(), Request())["outcome"] == "succeeded"


def _port(value):
    return {"text": f"The API runs on port {value}.", "subject": "API", "relation": "runs_on_port", "value": value}


def _first_week(agent):
    with owners_memory(actor="ana") as owner:
        owner.remember([{"text": text, "type": "preference", "project": "personal"} for text in PREFERENCES])
        for project, decided in DECISIONS.items():
            items = [{"text": text, "type": "decision", "fields": {"rationale": why}} for text, why in decided.items()]
            owner.remember([item | {"project": project} for item in items])
        owner.remember([item | {"project": SHOP} for item in ({"text": OWNERS_FACT}, _port(PORTS[0]))])
    agent.remember([{"text": AGENTS_DECISION, "type": "decision"}, {"text": LESSON, "type": "lesson"}])


def _changes(agent, days):
    """No agent ends what a plain sentence outdates."""
    for day in days:
        turn, rest = divmod(day, 40)
        if rest or not 0 <= turn < len(PORTS):
            continue
        version = {"subject": "Django", "relation": "has_version", "value": VERSIONS[turn]}
        agent.remember([{"text": f"The shop is on Django {VERSIONS[turn]}."} | version])
        agent.remember([{"text": texts[turn], "type": type} for type, texts in SENTENCES if turn < len(texts)])
        if turn:
            agent.remember([_port(PORTS[turn])])
            agent.remember([{"text": AGENTS_DECISION, "type": "decision"}, {"text": LESSON, "type": "lesson"}])


def _work(rng, agents, day, count):
    def worded(templates):
        a, b = rng.sample(_PARTS, 2)
        return rng.choice(templates).format(a=a, b=b, n=rng.randint(2, 400))

    for project in (SHOP, rng.choice(PROJECTS)):
        agent = agents[project]
        agent.brief()
        types = rng.choices(["fact", *_SMALL], [12, 3, 1, 2, 1, 1], k=count // 2)
        agent.remember([{"text": worded(_SMALL.get(type, _TRIVIA)), "type": type} for type in types])
    agents[SHOP].search(f"How does the {rng.choice(_PARTS)} work?")


def _transcript(rng, folder, day):
    part, at = rng.choice(_PARTS), datetime.fromtimestamp(time.time_ns() / 1e9, UTC).isoformat()
    turns = [("user", f"The {part} page is slow. Can you look?"), ("assistant", f"I added an index for the {part}.")]
    session = {"sessionId": f"day-{day}", "cwd": SHOP, "timestamp": at, "parentUuid": None}
    lines = (
        session | {"type": by, "uuid": f"{day}{by}", "message": {"role": by, "content": said}} for by, said in turns
    )
    (folder / "projects" / "shop").mkdir(parents=True, exist_ok=True)
    (folder / "projects" / "shop" / f"day-{day}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
