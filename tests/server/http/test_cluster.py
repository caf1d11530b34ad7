"""A short form of benchmarks.cluster."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks.corpus import word
from tests.engines import REQUIRED

pytestmark = pytest.mark.slow


def order(number):
    return f"Order {word(10**6 + number * 7_919)} ships from depot {number}."


@pytest.mark.postgres
def test_two_servers_lose_nothing_when_one_is_killed_and_postgresql_crashes(tmp_path):
    from benchmarks import cluster, fleet

    if not shutil.which("pg_ctl"):
        (pytest.fail if REQUIRED else pytest.skip)("No pg_ctl is on PATH, to start a PostgreSQL that may crash.")
    with fleet.postgres() as database, cluster.two_servers(tmp_path, database.url, clients=8) as (servers, tokens):
        load = cluster.Load(servers, tokens, ["Which depot ships the order?"], order)
        cluster.through_failures(load, servers, database, seconds=1)
        with closing(fleet.Caller(servers[0], tokens[0])) as one, closing(fleet.Caller(servers[1], tokens[0])) as other:
            found = cluster.faults(load.calls, database.url, [one, other])
            first = next(call for call in load.calls if call.change)
            forged = [*load.calls, replace(first, change="unknown"), replace(first, began=1e12, ended=2e12)]
            planted = cluster.faults(forged, database.url, [one])

    assert not any(found.values()), found
    assert any(call.error for call in load.calls)
    assert planted["acknowledged writes lost"] == planted["writes placed before one that had been acknowledged"] == 1
