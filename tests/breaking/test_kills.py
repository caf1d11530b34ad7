"""The storm at its smallest: one kill in each kind of job. `storm.py` says how to run it at full size."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tests.breaking import storm
from tests.breaking.aftermath import faults_after, faults_in_jobs
from tests.driving import in_store

pytestmark = pytest.mark.slow


@pytest.mark.slow_on_postgres
def test_killed_writers_lose_nothing_and_the_check_would_notice(home, tmp_path, monkeypatch):
    raging = [sys.executable, "-m", "tests.breaking.storm", "--kills", "8", "--outcome", tmp_path / "outcome"]
    subprocess.run(raging, cwd=Path(__file__).parents[2], check=True)
    outcome = pickle.loads((tmp_path / "outcome").read_bytes())
    storm.add_next_format(tmp_path / "format", monkeypatch.setattr)

    assert outcome.kills == dict.fromkeys(storm.KINDS, 1)
    assert faults_after(outcome) == []

    erased, accepted = (next(job for job in outcome.jobs if job.kind == kind) for kind in ("erase", "accept"))
    (home / "leak").write_text(erased.word)
    in_store("UPDATE records SET status = 'retracted' WHERE text LIKE ?", f"%{accepted.word} has the part 2%")
    lost = storm.Job("remember", "nowhere", is_done=True)

    assert list(faults_in_jobs([erased, accepted, lost])) == [
        f"{erased.word} is still in ['leak']",
        f"{accepted} has the parts [0, 1, 3]",
        f"{lost} has the parts None",
    ]
