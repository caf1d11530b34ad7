import numpy as np
import pytest

from erstwhile.model.judgements import UNREADABLE
from erstwhile.system.pair_judge import base_model
from erstwhile.system.pair_judge.encoder import Encoder
from erstwhile.system.pair_judge.judge import PairJudge

pytestmark = pytest.mark.no_space

MOVE = ("Marisol lives in Valparaíso.", "Since April, home for Marisol has been a small flat in Montevideo.")
SHORT = ("Use npm.", "Use pnpm.")
# Every 384th feature of MOVE at layers 3 and 6, from the hidden states of `transformers` on PyTorch.
FROM_PYTORCH = [0.01033, -0.01026, 0.03704, -0.14907, 0.17826, 0.00934, 0.1291, -0.01777]


@pytest.fixture(scope="module")
def encoder():
    return Encoder(base_model.checked_folder())


@pytest.fixture(scope="module")
def judge():
    return PairJudge()


def test_the_features_are_pytorchs_whatever_shares_their_batch(encoder):
    _, moved = encoder.features([SHORT, MOVE], [3, 6])
    assert moved[::384] == pytest.approx(FROM_PYTORCH, abs=5e-5)


def test_rows_keep_their_order_across_batches(encoder):
    long = ("word " * 100, "other " * 100)
    rows = encoder.features([SHORT, long, long, SHORT], [1])

    assert np.allclose(rows[:2], rows[:1:-1], atol=1e-5)
    assert not np.allclose(rows[0], rows[1], atol=1e-2)


def test_an_adapter_is_the_same_as_adding_its_product_to_the_weights():
    name = "encoder.layer.0.intermediate.dense"
    random = np.random.default_rng(1)
    down = random.standard_normal((4, 768), np.float32) / 20
    up = random.standard_normal((3072, 4), np.float32) / 20
    adapted = Encoder(base_model.checked_folder(), {f"{name}.down": down, f"{name}.up": up})
    merged = Encoder(base_model.checked_folder())
    plain = merged.features([SHORT], [1])
    merged._weights = merged._weights | {f"{name}.weight": merged._weights[f"{name}.weight"] + up @ down}

    assert np.allclose(adapted.features([SHORT], [1]), merged.features([SHORT], [1]), atol=1e-4)
    assert not np.allclose(adapted.features([SHORT], [1]), plain, atol=1e-2)


def test_the_models_separator_in_a_text_stays_text(encoder):
    assert len(encoder.tokens("</s>")) > 1


def test_each_pair_gets_its_own_judgement_in_order(judge):
    update = ("Ana lives in Lisbon.", "Ana has moved to Porto.")
    look_alike = ("Ines plays basketball.", "Her brother Tom plays football.")
    repeated = ("Ana lives in Lisbon.", "Ana's home is in Lisbon.")
    german = ("Die API läuft auf Port 8080.", "The API now runs on port 9009.")

    found = judge.judge([update, german, look_alike, repeated, update])

    assert [one.label for one in found] == ["replaces", "unsure", "both", "same", "replaces"]
    assert found[1] == UNREADABLE
    assert found[0].replaces + found[0].both + found[0].same == pytest.approx(1, abs=1e-5)
    assert judge.judge([]) == []


def test_texts_that_differ_only_past_what_is_read_are_not_judged(judge):
    opening = "The deploy script builds the image and pushes it. " * 2_000
    assert judge.judge([(opening + "It is safe.", opening + "It is not safe.")]) == [UNREADABLE]


def test_a_text_that_is_cut_off_is_never_the_same_as_another(judge):
    surely_same = np.array([0, 0, 1], np.float32)

    assert judge._label(SHORT, surely_same) == "same"
    assert judge._label(("Use npm.", "Use npm, " + "always " * 100), surely_same) == "unsure"


@pytest.mark.parametrize(
    "sentence",
    [
        "Use pnpm.",
        "Bump urllib3 from 2.1 to 2.2",
        "Lint with ruff and mypy.",
        "MAX_RETRIES = 5",
        "Put new endpoints in src/api/handlers.py.",
        "Run `cargo nextest run --locked` before pushing.",
        "I'm teetotal.",
        "The log has a broken \ud800 character.",
        "José lives in São Paulo.",
        "Mei has moved to 北京 with her family.",
        "Merge branch 'fix/phase-aware-git-hooks' into main",
    ],
)
def test_english_is_judged_however_many_names_it_holds(judge, sentence):
    assert judge._can_read(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Anna wohnt in Berlin.",
        "Der Server läuft jetzt auf Port 8080.",
        "Ahora usamos pnpm en lugar de npm.",
        "Ana vive en Madrid.",
        "Le serveur écoute sur le port 8080.",
        "Il database è su PostgreSQL.",
        "Używamy teraz pnpm.",
        "Сервер работает на порту 8080.",
        "Используем pnpm",
        "服务器现在使用8080端口。",
        "我们用 pnpm",
        " ",
    ],
)
def test_another_language_is_not_judged(judge, sentence):
    assert judge.judge([(sentence, "The server runs on port 8080."), ("Use npm.", sentence)]) == [UNREADABLE] * 2
