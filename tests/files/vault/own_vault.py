"""A folder of the owner's notes, with the generated folder turned off."""

from erstwhile.cli.options import owners_memory
from erstwhile.files.vault.sync import sync
from erstwhile.system.settings import load_settings


class OwnVault:
    def __init__(self, root, home):
        self.root, self.home = root, home
        root.mkdir()
        home.mkdir(exist_ok=True)
        self.configure("")
        self.memory = owners_memory(actor="ana")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.memory.close()

    def configure(self, more):
        config = f'[vault]\npath = "{self.root.as_posix()}"\nfolder = false\n{more}\n'
        (self.home / "config.toml").write_text(config, encoding="utf-8")

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text, encoding="utf-8")

    def sync(self):
        session = self.memory.session
        return sync(session.space(), load_settings(), session.author)

    def note(self, path):
        (hit,) = self.memory.search(kinds=["note"], fields={"path": str(self.root.resolve() / path)})["results"]
        return self.memory.fetch(hit["id"])

    def links(self, path):
        """The files that its note is about, and the names of whatever else."""
        links = self.note(path).get("links", [])
        about = [self.memory.fetch(hit["id"]) for hit in links if (hit["kind"], hit["direction"]) == ("about", "out")]
        named = (one.get("fields", {}).get("path", one["title"]) for one in about)
        return sorted(name.replace("\\", "/").removeprefix(f"{self.root.resolve().as_posix()}/") for name in named)

    def claims(self):
        return sorted(hit["text"] for hit in self.memory.search(kinds=["claim"], limit=100).get("results", []))

    def count(self):
        return self.memory.status()["counts"]["note"]
