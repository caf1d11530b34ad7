import pytest

from erstwhile import NotFound
from tests.driving import store


def test_use_is_counted_outside_the_ledger(memory):
    claim = store(memory, "The build needs Node 22")
    passage = memory.ingest(title="Notes", text="Deploys run on Fridays.")["passages"][0]["id"]
    changes = memory.log()

    reply = memory.report_use([claim["citation"], claim["id"], passage, "nonsense"])
    memory.report_use([claim["id"]])

    assert reply == {"recorded": [claim["id"], passage], "unknown": ["nonsense"]}
    assert (memory.fetch(claim["id"])["helped"], memory.fetch(passage)["helped"]) == (2, 1)
    assert memory.log() == changes


def test_a_report_of_only_unknown_ids_is_an_error_that_names_them(memory):
    with pytest.raises(NotFound, match="k7m2x9q4b1cd"):
        memory.report_use(["k7m2x9q4b1cd"])
