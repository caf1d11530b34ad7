"""A vault whose generated folder a test reads and edits, synced only when the test says so."""

from erstwhile.app.memory import LocalMemory
from erstwhile.app.review import OwnerReview
from erstwhile.app.session import Session
from erstwhile.files.vault.sync import sync
from erstwhile.model.records import Author
from erstwhile.system.settings import load_settings


class Pages:
    def __init__(self, home, root, database_url=None):
        self._database_url = database_url
        self.root, self.folder, self._home, self._open = root, root / "Erstwhile", home, []
        self.owner, self.agent = self.opened("ana", "owner"), self.opened("scribe", "agent")
        self.reviewer = OwnerReview(self.owner.session)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for memory in self._open:
            memory.close()

    def opened(self, actor, authority, **more):
        settings = load_settings(self._home, vault=self.root, database_url=self._database_url, **more)
        session = Session(settings, Author(actor, "python", authority), project="global", background=False)
        self._open.append(LocalMemory(session))
        return self._open[-1]

    def sync(self, **options):
        session = self.owner.session
        settings = load_settings(self._home, vault=self.root, database_url=self._database_url)
        return sync(session.space(), settings, session.author, **options)

    def read(self, path):
        return (self.folder / path).read_bytes().decode()

    def shown(self, path):
        return self.read(path).partition("<!-- erstwhile")[0]

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(text.encode())

    def edit(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new, 1))

    def line(self, path, words):
        return next(line for line in self.read(path).splitlines(keepends=True) if words in line)

    def names(self):
        return sorted(path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*.md"))

    def claims(self):
        return sorted(hit["text"] for hit in self.owner.search(kinds=["claim"], limit=200).get("results", []))

    def position(self):
        with self.owner.session.space().view() as view:
            return view.position
