import pytest

from erstwhile.model.errors import Refused, Unavailable
from erstwhile.system.settings import load_settings

pytestmark = pytest.mark.no_space


@pytest.fixture
def config(home):
    home.mkdir()
    return home / "config.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_config_is_read_as_editors_save_it(config, encoding, newline):
    lines = ["# Mine", 'space = "Work"', 'actor = "Zoë"', 'log_level = "DEBUG"', "offline = true"]
    config.write_bytes(newline.join(lines).encode(encoding))

    settings = load_settings()

    assert (settings.space, settings.actor, settings.log_level, settings.offline) == ("work", "Zoë", "debug", True)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("space = \u201cwork\u201d".encode(), "curly quotes"),
        ('# Mine\nspace =\xa0"work"\n'.encode(), "line 2.*no-break"),
        (b"space = work\n", "Put text in quotes"),
        (b"offline = True\n", "lower case"),
        (b'```toml\nspace = "work"\n```\n', "Remove the ```"),
        ('\nactor = "Zoë"'.encode("cp1252"), "Line 2 .* Save the file as UTF-8"),
        (b"ofline = true\n", "Unknown setting `ofline`. Did you mean `offline`"),
        (b'home = "/elsewhere"\n', "set ERSTWHILE_HOME"),
        (b'space = "../other"\n', "a space's name"),
        (b'embedder = "ollama"', "write it as a table"),
        (b'[embedder]\nprovider = "ollama"', "name the `model`"),
        (b'[embedder]\nurl = "http://localhost:11434"', "`url` is no setting of the provider onnx"),
        (b'[embedder]\nmodel = "minilm"', "a name on the hub"),
        (b'[embedder]\nfile = "../model.onnx"', "a path inside the model"),
        (b'[embedder]\napi_key = "x"', "Did you mean `api_key_env`"),
        (b'[embedder]\napi_key_env = "sk-abc"', "not the key"),
        (b'[embedder]\nurl = "https://me:secret@localhost/v1"', "without a password"),
    ],
)
def test_a_slip_in_the_config_is_named(config, content, advice):
    config.write_bytes(content)

    with pytest.raises(Refused, match=advice):
        load_settings()


def test_a_config_that_cannot_be_read_is_not_ignored(config):
    config.mkdir()

    with pytest.raises(Unavailable, match="Can't read"):
        load_settings()


def test_an_empty_variable_is_unset(config, monkeypatch):
    config.write_text("offline = true\n")
    monkeypatch.setenv("ERSTWHILE_OFFLINE", "")

    assert load_settings().offline
