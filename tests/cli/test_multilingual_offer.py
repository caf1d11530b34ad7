"""`setup` and `doctor` on a history that is not English. The default model's own folder stands in for the large one."""

import io
import json

import pytest

from erstwhile import Memory
from erstwhile.cli.commands.setup_offers import offer_first_steps
from erstwhile.clients.doctor import examine_home
from erstwhile.clients.setup import multilingual
from erstwhile.system import scheduler
from erstwhile.system.embedders.onnx import DEFAULT_MODEL
from erstwhile.system.pretrained import cache
from erstwhile.system.settings import load_settings

pytestmark = pytest.mark.sqlite

RUSSIAN = "Почему сборка {} падает только на сервере?"
ENGLISH = "Why does build {} fail only on the server?"


@pytest.fixture
def set_up(home, tmp_path, monkeypatch, capsys):
    """Return what runs setup's offers on a transcript of these prompts, and gives all that they printed."""
    folder = tmp_path / "transcripts"
    folder.mkdir()
    home.mkdir(exist_ok=True)
    config = f"# mine\npair_judge = false\n[dream]\ntranscripts = [{json.dumps(str(folder))}]\n"
    (home / "config.toml").write_text(config, encoding="utf-8")
    weights = next(cache.folder(DEFAULT_MODEL).glob("snapshots/*/onnx"))
    monkeypatch.setattr(multilingual, "MODEL", weights.parent.as_posix())
    monkeypatch.setattr(scheduler, "installed", lambda settings: True)
    monkeypatch.setenv("PATH", "")

    def run(prompts, answers="", yes=False):
        with (folder / "s1.jsonl").open("w", encoding="utf-8") as file:
            for number, prompt in enumerate(prompts):
                message = {"role": "user", "content": prompt.format(number)}
                turn = {"type": "user", "uuid": f"u{number}", "sessionId": "s1", "cwd": "/nowhere", "message": message}
                print(json.dumps(turn | {"timestamp": "2025-03-01T10:00:00Z"}), file=file)
        monkeypatch.setattr("sys.stdin", io.StringIO(answers))
        offer_first_steps(load_settings(), yes=yes)
        return " ".join("".join(capsys.readouterr()).split())

    return run


def vectors():
    return next(result for result in examine_home() if result.check == "vectors")


def test_a_yes_sets_the_model_and_embeds_with_it(set_up, home):
    printed = set_up([RUSSIAN, ENGLISH] * 6, "y\ny\n")

    assert "About 50%" in printed and "470 MB" in printed
    assert load_settings().embedder.model == multilingual.MODEL
    assert (home / "config.toml").read_text(encoding="utf-8").startswith("# mine")
    assert vectors().summary == "The vectors of default are this model's."
    with Memory() as memory:
        assert "warning" not in memory.search("сборка")


@pytest.mark.parametrize("run", [{"answers": "y\nn\n"}, {"answers": "y\n"}, {"yes": True}])
def test_without_a_yes_it_is_only_mentioned_and_can_be_had_later(set_up, run):
    assert "run `erstwhile setup` and agree" in set_up([RUSSIAN] * 6, **run)
    assert load_settings().embedder.is_default
    assert vectors().status == "warning" and "470 MB" in vectors().mend

    set_up([RUSSIAN] * 6, "n\ny\n")

    assert vectors().summary == "The vectors of default are this model's."


def test_a_model_that_does_not_load_is_not_set(set_up, tmp_path, monkeypatch):
    monkeypatch.setattr(multilingual, "MODEL", str(tmp_path / "missing"))

    assert "The English one stays" in set_up([RUSSIAN] * 6, "y\ny\n")
    assert load_settings().embedder.is_default
    with Memory() as memory:
        assert "warning" not in memory.search("сборка")


def test_an_english_history_with_a_few_other_prompts_gets_no_offer(set_up):
    assert "470 MB" not in set_up([RUSSIAN] * 5 + [ENGLISH] * 40, "y\ny\n")
    assert load_settings().embedder.is_default
    assert vectors().summary == "The vectors of default are this model's."
