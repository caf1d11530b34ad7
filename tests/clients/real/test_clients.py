"""The real clients, as `setup` leaves them: what reaches the model, and what is kept."""

import json
import shlex

import pytest

from tests.clients.real.running import CLIENTS, FOLDER, Machine

pytestmark = [
    pytest.mark.slow,
    pytest.mark.sqlite,
    pytest.mark.skipif(not FOLDER, reason="ERSTWHILE_TESTS_CLIENTS doesn't name the folder of the clients' commands."),
]

BRIEFED = "Releases of the shop are cut on Tuesdays"
ABOUT_FILE = "Amounts in pay.py are whole cents, never floats"
ASKED = "Why does the check of the payment rates fail?"
SOLVED = "The check of the payment rates failed because the table of rates had not been generated."
CHECK = "python3 -B check_rates.py"
FIX = "python3 -B generate_rates.py --all-currencies"
FILES = {
    "pay.py": "FEE = 30\n",
    "check_rates.py": "import rate_table\n",
    "generate_rates.py": "open('rate_table.py', 'w').close()\n",
}


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path / "machine")
    for name, text in FILES.items():
        (machine.project / name).write_text(text)
    machine.run("erstwhile", "setup", "--yes")
    return machine


def remembering(rule):
    return ["erstwhile", "remember", rule, "--type", "rule"]


def reply_of(machine, *arguments):
    return json.loads(machine.run("erstwhile", *arguments, "--json"))


@pytest.mark.parametrize(
    ("first", "second"), zip(CLIENTS, CLIENTS[1:] + CLIENTS[:1], strict=True), ids=lambda client: client.name
)
def test_what_one_client_solves_the_next_one_knows(machine, first, second):
    machine.run(*remembering(BRIEFED))
    work = [first.shell(CHECK), first.shell(FIX), first.shell(CHECK)]

    solving = machine.ask(first, f"{ASKED} <private>zebulon</private>", *work, SOLVED)

    assert solving.requests[0].count(BRIEFED) == 1
    kept = reply_of(machine, "search", "payment rates check")["results"]
    assert SOLVED in json.dumps(kept)
    assert "zebulon" not in json.dumps(kept)
    assert BRIEFED not in json.dumps([hit for hit in kept if hit["kind"] == "passage"])
    imports = [change for change in reply_of(machine, "log")["changes"] if change["verb"] == "import"]
    assert {change["by"] for change in imports} == {first.name}
    assert reply_of(machine, "import", machine.home / first.history)["passages"] == 0

    (machine.project / "rate_table.py").unlink()
    # The rule is stored during the session, or the brief would have told it already.
    work = [second.shell(f"{shlex.join(remembering(ABOUT_FILE))} > /dev/null"), second.read(machine.project / "pay.py")]

    asking = machine.ask(second, ASKED, *work, second.shell(CHECK), "I know this one.")

    at_prompt, before_file, after_file, after_failure = asking.requests
    assert "had not been generated" in at_prompt
    assert after_file.count(ABOUT_FILE) == before_file.count(ABOUT_FILE) + 1
    assert after_failure.count(FIX) == after_file.count(FIX) + 1
