import textwrap

import pytest


@pytest.fixture
def at_startup(tmp_path):
    """Gives the environment under which a server runs some code before anything else."""

    def environment(code):
        folder = tmp_path / "site"
        folder.mkdir(exist_ok=True)
        (folder / "sitecustomize.py").write_text(textwrap.dedent(code), encoding="utf-8")
        return {"PYTHONPATH": str(folder)}

    return environment


@pytest.fixture
def keywords_only(tmp_path):
    """The environment of a server that has no model, for tests that needn't pay for loading it."""
    return {"ERSTWHILE_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
