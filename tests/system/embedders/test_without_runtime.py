"""Where ONNX Runtime has no wheel, Erstwhile is installed without it."""

import sys

import pytest

from erstwhile import Memory
from erstwhile.clients.doctor.home import check_model
from erstwhile.system.embedders import onnx
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.settings import load_settings
from tests.driving import texts

pytestmark = pytest.mark.sqlite


@pytest.fixture(autouse=True)
def _without_runtime(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)


def test_search_goes_by_keywords_and_says_why():
    with Memory(actor="tester") as memory:
        memory.remember([{"text": "Deploys are frozen on Fridays."}, {"text": "Ana likes tea."}])
        found = memory.search("freezing a deploy")

    assert texts(found) == ["Deploys are frozen on Fridays."]
    assert "ONNX Runtime is not installed" in str(found)


def test_a_model_that_could_not_run_is_not_downloaded(monkeypatch):
    downloads = []
    monkeypatch.setattr(onnx, "is_downloaded", lambda *_: False)
    monkeypatch.setattr(onnx, "download", lambda *model: downloads.append(model))

    assert EmbedderLoader(load_settings()).get(wait=None) is None
    assert downloads == []


def test_the_doctor_warns_and_names_the_ways_out():
    result, _ = check_model(load_settings())

    assert result.status == "warning"
    assert "keywords alone" in result.summary
    assert "ollama" in result.mend
