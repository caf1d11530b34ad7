"""Whether a memory calls for a multilingual embedding model, and the switch to one."""

from contextlib import closing

import numpy as np

from erstwhile.clients.setup.toml_edits import edit_toml
from erstwhile.model.errors import Unavailable
from erstwhile.recall.index.arrays import IndexArrays
from erstwhile.recall.index.entries import STEP
from erstwhile.recall.search.turns import typed_by_user
from erstwhile.recall.view import View
from erstwhile.store.ledger import Ledger
from erstwhile.store.storage import storage_of
from erstwhile.store.tables import Tables
from erstwhile.system import disk
from erstwhile.system.embedders.languages import is_foreign
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.settings import Settings, read_toml
from erstwhile.system.settings.sections import EmbedderSettings

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
COST = "a download of 470 MB, about 1 GB of memory while loaded, and up to three times as long to embed"

_SAMPLED = 500
_ENOUGH = 5  # texts in another language: fewer may be quotations
_CLEAR_SHARE = 0.2


def reason_to_switch(settings: Settings, name: str) -> str:
    """Return why a space calls for the multilingual model, or an empty string. A model that was chosen stays."""
    config = settings.home / "config.toml"
    is_chosen = config.exists() and "model" in read_toml(config).get("embedder", {})
    if is_chosen or not settings.embedder.is_default:
        return ""
    texts = _sample(settings, name)
    foreign = sum(map(is_foreign, texts))
    if foreign < max(_ENOUGH, _CLEAR_SHARE * len(texts)):
        return ""
    share = foreign / len(texts)
    return f"About {share:.0%} of what you wrote in {name} is not English, so search finds it mostly by keywords."


def how_to_switch(settings: Settings) -> str:
    return (
        f'To search it by meaning too, run `erstwhile setup` and agree, or set `model = "{MODEL}"` under [embedder] in '
        f"{settings.home / 'config.toml'} and run `erstwhile reindex`. It costs {COST}."
    )


def switch(settings: Settings) -> Settings:
    """Fetch the multilingual model and, once it has loaded, set it in config.toml. Return the new settings."""
    chosen = EmbedderSettings(model=MODEL, unload_after=settings.embedder.unload_after)
    switched = settings.model_copy(update={"embedder": chosen})
    with closing(EmbedderLoader(switched)) as model:
        if model.get(wait=None) is None:
            raise Unavailable(f"The multilingual model is {model.state.rstrip('.')}. The English one stays.")
    config = (settings.home / "config.toml").resolve()
    try:
        text = config.read_bytes().decode("utf-8-sig") if config.exists() else ""
        disk.replace_file(config, edit_toml(text, ("embedder", "model"), MODEL).encode())
    except (OSError, ValueError) as error:
        mend = f'Set `model = "{MODEL}"` under [embedder] there, and run `erstwhile reindex`.'
        raise Unavailable(f"Can't edit {config} ({error}). {mend}") from error
    return switched


def _sample(settings: Settings, name: str) -> list[str]:
    """Return texts from all over a space: the person's messages, or notes and documents where those are few."""
    with storage_of(settings).snapshot(name) as connection:
        head = Ledger(connection).head()
        if not head:
            return []
        view = View(Tables(connection), space=name, position=head.position, now=head.at)
        snapshot = IndexArrays().snapshot(view)
        stands = (snapshot["since"] <= view.position) & (snapshot["until"] > view.position)
        keys = np.flatnonzero(stands & ~snapshot.flagged(STEP))
        # The rest of a long message is mostly pasted.
        typed = keys[typed_by_user(snapshot, keys) & (snapshot["piece"][keys] == 0)]
        if len(typed) >= _ENOUGH:
            keys = typed
        spread = keys[:: len(keys) // _SAMPLED + 1]
        return [entry.text for entry in view.index.entries(spread.tolist()).values()]
