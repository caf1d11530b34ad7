"""The real clients, as `setup` leaves them: what reaches the model, and what is kept.

They take turns in one repository. Each meets the problem that the one before it solved, and solves a new one.
"""

import json
import shlex
import sys
from dataclasses import dataclass

import pytest

from tests.clients.real.running import CLIENTS, FOLDER, Machine

pytestmark = [
    pytest.mark.slow,
    pytest.mark.no_space,
    pytest.mark.skipif(not FOLDER, reason="ERSTWHILE_TESTS_CLIENTS doesn't name the folder of the clients' commands."),
]

ERSTWHILE = shlex.join([sys.executable, "-m", "erstwhile"])  # a login shell has a PATH of its own
RULE = "Releases of the shop are cut on Tuesdays"
FACT = "The billing service deploys to Frankfurt"
PROMPT = "Does the billing service deploy to Frankfurt?"


@dataclass
class Problem:
    """A check that fails until a table has been generated."""

    topic: str

    def __post_init__(self):
        self.check = f"python3 -B check_{self.topic}.py"
        self.fix = f"python3 -B generate_{self.topic}.py --all"
        self.answer = f"The table of {self.topic} had not been generated."
        self.rule = f"Never edit {self.topic}.py by hand"

    def arise_in(self, project):
        (project / f"{self.topic}.py").write_text("FEE = 30\n")
        (project / f"check_{self.topic}.py").write_text(f"import {self.topic}_table\n")
        (project / f"generate_{self.topic}.py").write_text(f"open('{self.topic}_table.py', 'w').close()\n")
        (project / f"{self.topic}_table.py").unlink(missing_ok=True)


@dataclass
class Session:
    """A client's session, with its requests to the model."""

    client: object
    old: Problem
    new: Problem
    at_prompt: str
    before_file: str
    after_file: str
    after_failure: str


def work(machine, client, old, new):
    old.arise_in(machine.project)
    new.arise_in(machine.project)
    # This rule is stored during the session, or the brief would have told it already.
    learning = client.shell(f"{ERSTWHILE} remember {shlex.quote(new.rule)} --type rule > /dev/null")
    reading = client.read(machine.project / f"{new.topic}.py")
    commands = map(client.shell, [old.check, new.check, new.fix, new.check])
    run = machine.ask(client, PROMPT, learning, reading, *commands, f"{new.answer} <private>zebulon</private>")
    return Session(client, old, new, *run.requests[:4])


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("machine"))
    machine.run("erstwhile", "setup", "--yes")
    config = machine.home / ".local/share/erstwhile/config.toml"
    config.write_text("subagent_rules = true\n")
    machine.run("erstwhile", "remember", RULE, "--type", "rule")
    machine.run("erstwhile", "remember", FACT, "--importance", "0.2")  # too slight for a brief
    return machine


@pytest.fixture(scope="module")
def sessions(machine):
    """The first client comes again at the end, so that each has met another's problem."""
    problems = [Problem(topic) for topic in ("fees", "rates", "taxes", "coupons", "refunds", "tariffs")]
    turns = zip([*CLIENTS, CLIENTS[0]], problems, problems[1:], strict=False)
    return {client.name: work(machine, client, old, new) for client, old, new in turns}


@pytest.fixture(params=[client.name for client in CLIENTS])
def session(request, sessions):
    return sessions[request.param]


def reply_of(machine, *arguments):
    return json.loads(machine.run("erstwhile", *arguments, "--json"))


def test_the_brief_reaches_the_model_once(session):
    assert session.at_prompt.count(RULE) == 1


def test_a_memory_that_matches_the_prompt_reaches_the_model(session):
    assert session.at_prompt.count(FACT) == 1


def test_the_rule_about_a_file_arrives_when_it_is_read(session):
    assert session.after_file.count(session.new.rule) == session.before_file.count(session.new.rule) + 1


def test_where_another_client_stopped_is_known(session):
    assert session.old.answer in session.at_prompt


def test_the_fix_that_another_client_found_arrives_with_the_error(session):
    assert session.after_failure.count(session.old.fix) == session.after_file.count(session.old.fix) + 1


@pytest.mark.parametrize(
    "client", [client for client in CLIENTS if hasattr(client, "delegate")], ids=lambda client: client.name
)
def test_a_sub_agent_gets_the_projects_rules(machine, client):
    waiting = client.shell("sleep 5")  # Codex doesn't wait for its sub-agent

    run = machine.ask(client, "Delegate the inventory", client.delegate("Count the shelves"), waiting, "Done.")

    first_of_sub_agent = next(request for request in run.requests if "Delegate the inventory" not in request)
    assert "Count the shelves" in first_of_sub_agent
    assert first_of_sub_agent.count(RULE) == 1
    assert "hand-back" not in machine.run("erstwhile", "search", "final report of a subagent", "--json")


def test_the_turn_is_captured_once_without_private_or_added_text(machine, session):
    hits = reply_of(machine, "search", session.new.answer, "--kinds", "passage")["results"]
    (source,) = {hit["source"] for hit in hits if session.new.answer in json.dumps(hit)}
    kept = machine.run("erstwhile", "show", source, "--json")

    assert "Does the billing service deploy" in kept
    assert not [text for text in ("zebulon", RULE, FACT) if text in kept]
    assert reply_of(machine, "import", machine.home / session.client.history)["passages"] == 0


@pytest.mark.usefixtures("sessions")
def test_each_client_is_the_author_of_its_captures_and_the_doctor_has_seen_them(machine):
    changes = reply_of(machine, "log", "--limit", "200")["changes"]
    hooks = [check["summary"] for check in reply_of(machine, "doctor")["checks"] if check["check"] == "hooks"]

    assert {change["by"] for change in changes if change["channel"] == "hook"} == {client.name for client in CLIENTS}
    assert sum(line.startswith("Memory arrives") and "last captured at" in line for line in hooks) == len(CLIENTS)
