"""The targets without atheris: their seeds, the same few mutants at every run, and each input that once broke one."""

from random import Random

import pytest

from tests.fuzzing.mutating import mutant
from tests.fuzzing.targets import all_targets

pytestmark = [pytest.mark.slow, pytest.mark.no_space]

TARGETS = all_targets()
FINDS = [
    ("client_toml", b" [servers.erstwhile.tools]\n#"),
    ("documents", b"a.md\n---\n? 0x" + b"f" * 5000 + b"\n: 1\n---\nWords"),
    ("documents", b"a.eml\nFrom: a\nTo: b\nDate: 31 Dec 9999 23:59 -2300\n\nWords"),
    ("hook_events", b'{"cwd": "/a\\u0000"}'),
    ("imports", b'a.jsonl\n{"type": "user", "sessionId": "s", "message": {"content": "Row"}}\n'),
    ("projects", b'[remote "origin"]\nurl = example.org:a\0'),
    ("vault_escaping", b"\\^a !\\[ <%%"),
]


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_are_accepted_and_their_mutants_do_no_harm(name):
    target, random = TARGETS[name], Random(name)
    seeds = target.inputs()
    for seed in dict.fromkeys(seeds):
        target.check(seed)
    for _ in range(target.quick):
        target(mutant(random.choice(seeds), seeds, random))


@pytest.mark.parametrize(("name", "data"), FINDS, ids=[name for name, _ in FINDS])
def test_what_once_broke_a_target(name, data):
    TARGETS[name](data)
