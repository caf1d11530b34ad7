"""A laptop's hooks get a file's rules, a fix and the project's rules from its server."""

import pytest

from tests.clients.hooks.test_corrections import call
from tests.clients.hooks.test_hooks import Claude, shop  # noqa: F401 - a fixture
from tests.clients.hooks.test_need import MISSING, edit, fail, fire
from tests.driving import run_json
from tests.server.http.test_laptop import team  # noqa: F401 - a fixture

pytestmark = pytest.mark.slow


def test_advice_comes_from_the_server(team, shop):  # noqa: F811
    team.join("ana-laptop")
    with (team.laptop / "config.toml").open("a") as config:
        config.write("subagent_rules = true\n")
    run_json("remember", "Never round amounts in src/tax.py", cwd=shop)
    earlier = Claude(shop)
    earlier.write("user", "Run the report")
    call(earlier, "Bash", MISSING, failed=True, command="python report.py")
    call(earlier, "Bash", "Installed", command="uv pip install pyyaml")
    call(earlier, "Bash", "12 rows", command="python report.py")
    earlier.write("assistant", "Done.")
    fire(earlier, "stop")
    claude = Claude(shop)

    assert "Never round" in edit(claude, "src/tax.py")
    assert edit(claude, "src/tax.py") == ""
    assert "uv pip install pyyaml" in fail(claude, MISSING)
    assert "Never round" in fire(claude, "subagent-start", agent_id="a1")
