"""The order in which a backlog is embedded."""

from erstwhile.recall.index import embedding
from erstwhile.recall.index.embedding import EmbeddingWorker


def test_what_was_said_last_is_embedded_first_whenever_it_was_stored(memory, monkeypatch):
    def say(year):
        memory.ingest(messages=[{"text": f"Said in {year}.", "at": f"{year}-01-01"}])

    def waiting():
        with space.view() as view:
            return {entry.text[-5:-1] for entry in view.index.entries(view.index.unembedded(10)).values()}

    def go_on(_):
        left.append(waiting())
        if len(left) == 2:
            say(2025)
        return True

    monkeypatch.setattr(EmbeddingWorker, "wake", lambda _: None)
    monkeypatch.setattr(EmbeddingWorker, "_for_entries", lambda _: (None, 0))
    monkeypatch.setattr(embedding, "_BATCH", 1)
    space = memory.session.space()
    left = []
    for year in (2022, 2024, 2020):
        say(year)

    embedding.catch_up(space, memory.session.embeddings.model.get(wait=None), go_on)

    assert left == [{"2020", "2022", "2024"}, {"2020", "2022"}, {"2020", "2022"}, {"2020"}, set()]
