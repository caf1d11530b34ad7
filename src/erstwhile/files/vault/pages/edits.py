"""Plans what an edited page asks for: its difference from the version that it was rendered from."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from erstwhile.files.vault.pages import contents, names
from erstwhile.files.vault.pages.escaping import lines_of
from erstwhile.files.vault.pages.header import LESSON_FIELDS
from erstwhile.files.vault.pages.merge import merge
from erstwhile.files.vault.pages.parse import MONTH, Line, Page
from erstwhile.files.vault.pages.render import Renderer, parts_of, split_heading
from erstwhile.files.vault.pages.returns import EarlierEdits
from erstwhile.files.vault.run import CHANNEL
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import GLOBAL, PERSONAL, REAL, Record, Step
from erstwhile.model.replies import without_empty
from erstwhile.model.requests.validation import parse
from erstwhile.model.requests.writes import NewMemory, Revision
from erstwhile.model.text.private import private_spans
from erstwhile.model.time.dates import HOUR, wall_clock
from erstwhile.model.time.periods import dated
from erstwhile.recall.state import merges
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.view import View
from erstwhile.writing import plans
from erstwhile.writing.commit import refuse_secrets
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals.verdicts import vouch
from erstwhile.writing.records import as_record, repeated_records
from erstwhile.writing.revise.actions import ACTIONS
from erstwhile.writing.tombstones import screen_note

_FURTHEST_EAST = 14 * HOUR  # ahead of UTC


@dataclass(slots=True)
class Edit:
    """The edit of one page, planned into a draft."""

    draft: Draft
    key: str
    page: Page
    base: Renderer  # at the change that the file was rendered from
    ids_by_name: dict[str, str]
    name: str  # of the file
    earlier: EarlierEdits
    removed: list[str] = field(default_factory=list)
    has_both: bool = False
    notes: list[str] = field(default_factory=list)  # what the owner may not expect

    @property
    def view(self) -> View:
        return self.draft.view

    def plan(self) -> None:
        """Plan every difference between the page and the version that it was rendered from."""
        old = self.base.page(self.key).page()
        refuse_private(self.page, old)
        was = None if MONTH.fullmatch(self.key) else self.base.view.record(self.key)
        if was:
            self._own_record(was, old)
        if was is None or was.kind == "entity":
            self._claims(old, has_description=was is not None)

    def _own_record(self, was: Record, old: Page) -> None:
        """Plan the edit of the page's note or entity. It takes the place of earlier saves of the same version."""
        before = self.view.record(self.key)
        is_renamed = before.title != was.title and names.folded(self.name) == names.folded(names.plain(before.title))
        with self.draft.attempt() as attempt:
            self.earlier.take_back(self.key, keep=("title", "aliases") if is_renamed else ())
            steps_back = self.draft.steps
            is_taken_back = bool(attempt.operations)
            if was.kind == "note":
                self._note(was, old)
            else:
                self._describe(was, old)
            values = self._properties(was, old)
            if values:
                act(self.draft, self._activated_record(), "amend", **values)
            if is_taken_back and self.draft.steps > steps_back and self.view.record(self.key) == before:
                attempt.abandon()  # the same edit was saved again

    def add_new_lines(self) -> None:
        """Plan only the lines without an id, which nobody but the owner can have written."""
        is_month = bool(MONTH.fullmatch(self.key))
        if is_month or self.view.record(self.key).kind == "entity":
            for line in self.page.claims(has_description=not is_month)[1]:
                if not line.id:
                    self._add(line)

    def _activated_record(self) -> Record:
        """Make the page's record active and return it: to edit a page is to want it, though it was put away."""
        record = merges.root(self.view, self.key)
        return self.draft.amend(record, replace(record, status="active"))

    def _properties(self, was: Record, old: Page) -> dict[str, Any]:
        """Return the edits to the title and the few properties that are read. Changing these vouches for nothing."""
        values = without_empty(title=self.page.title) if self.page.title != old.title else {}
        if self.page.header in ("", old.header):
            return values
        before = described(old.properties())
        after = described(self.page.properties())
        now = merges.root(self.view, was.id)
        for name in ("tags", "aliases"):
            had = before.get(name, [])
            has = after.get(name, [])
            if had != has:
                kept = [item for item in getattr(now, name) if item in has or item not in had]
                values[name] = kept + [item for item in has if item not in had]
        for name in ("type", "project"):
            if after.get(name) and after[name] != before.get(name):
                values[name] = after[name]
        had = before.get("fields", {})
        has = after.get("fields", {})
        changed = {name: has.get(name) for name in had | has if had.get(name) != has.get(name)}
        if changed and was.type == "lesson":
            values["fields"] = changed
        return values

    def _note(self, was: Record, old: Page) -> None:
        """Merge the edits of a note's text into the note as it is now."""
        sources = parts_of(was)
        is_lesson = was.type == "lesson"
        before = old.parts(is_lesson=is_lesson, has_insight="insight" in sources)
        after = self.page.parts(is_lesson=is_lesson, has_insight="insight" in sources)
        changed = [name for name in before | after if before.get(name, "") != after.get(name, "")]
        if not changed:
            return
        now = self._activated_record()
        merged = {}
        for name in changed:
            source = lines_of(sources.get(name, ""))
            unescaped = dict(zip(lines_of(before.get(name, "")), source, strict=False))
            theirs = [unescaped.get(line, line) for line in lines_of(after.get(name, ""))]
            lines, has_both = merge(source, lines_of(parts_of(now).get(name, "")), theirs)
            merged[name] = "\n".join(lines)
            if has_both:
                self.has_both = True
        merged = {
            name: text for name, text in merged.items() if lines_of(text) != lines_of(parts_of(now).get(name, ""))
        }
        if merged.get("text") == "":
            self.removed.append(now.id)
        elif merged:
            text = split_heading(now)[0] + merged.pop("text") if "text" in merged else ""
            fields = {name: text or None for name, text in merged.items()}
            act(self.draft, now, "correct", **without_empty(text=text, fields=fields))
            if now.wording == was.wording:  # the owner has not seen what was added since
                vouch(self.draft, now.id)

    def _claims(self, old: Page, *, has_description: bool) -> None:
        """Plan the lines that were changed, moved in, added and removed."""
        old_lines = old.claims(has_description=has_description)[1]
        lines = self.page.claims(has_description=has_description)[1]
        self._retract_fragments(lines)
        unseen = {line.id: line for line in old_lines}
        ids = {line.text: line.id for line in old_lines}
        lines = [line if line.id else replace(line, id=ids.get(line.text, "")) for line in lines]
        # Of a line that was copied and then rewritten, the copy that still reads the same keeps the id.
        for line in sorted(lines, key=lambda line: ids.get(line.text) != line.id):
            before = unseen.pop(line.id, None)
            if before:
                self._changed(before, line)
            elif line.id and not self.view.is_erased(line.id) and ids.get(line.text) != line.id:
                self._moved_in(line, is_copy=line.id in ids.values())
            elif not line.id:
                self._add(line)
        self.removed += [id for id in unseen if self._is_as_it_was(id)]

    def _retract_fragments(self, lines: list[Line]) -> None:
        """Retract what an earlier save added while a line was half typed or half written, now that the rest is here."""
        ids = {line.id for line in lines}
        texts = {line.text for line in lines}
        written = [*texts, *(line.removeprefix("- ") for line in self.page.body)]
        for claim in self.earlier.added_claims():
            is_absent = claim.status == "active" and claim.id not in ids and claim.text not in texts
            if is_absent and any(text.startswith(claim.text) for text in written):
                self.draft.amend(claim, replace(claim, status="retracted"))

    def _describe(self, was: Record, old: Page) -> None:
        """Merge the edits of an entity's description into the entity as it is now."""
        text = self.page.claims(has_description=True)[0]
        if text == old.claims(has_description=True)[0]:
            return
        now = self._activated_record()
        lines, self.has_both = merge(lines_of(was.text), lines_of(now.text), lines_of(text))
        if not lines:
            self.draft.amend(now, replace(now, text=""))
        elif lines != lines_of(now.text):
            act(self.draft, now, "correct", text="\n".join(lines))
            if now.text == was.text:
                vouch(self.draft, now.id)

    def _is_as_it_was(self, id: str) -> bool:
        now = self.view.find(id)
        return now is not None and now.status == "active" and now.wording == self.base.view.record(id).wording

    def _was_edited_here(self, claim: Record) -> bool:
        change = self.draft.before.ledger.change(position=claim.since)
        return change is not None and change.channel == CHANNEL

    def _changed(self, old: Line, new: Line) -> None:
        """Plan the edit of one claim's line."""
        now = self.view.find(new.id)
        if not now:
            return
        self.earlier.bring_back(now)
        project = self._project_in([word for word in new.notes if word not in old.notes])
        if (old == new and not project) or new.text == old.text != now.text:
            self.earlier.take_back(now.id)
        if old == new and not project:
            return
        now = self.view.record(now.id)
        if new.text not in (old.text, now.text):
            if not (self._is_as_it_was(now.id) or (now.status == "active" and self._was_edited_here(now))):
                self.has_both = True
                self._add(new)
                return
            self._correct(now, new)
        now = merges.root(self.view, new.id)
        if now.status == "active":
            self._amend_details(now, old, new, project)

    def _amend_details(self, claim: Record, old: Line, new: Line, project: str) -> None:
        """Plan what a line's edit does to its claim's dates, project and links, and its move to the past."""
        period = periods_of(self.view, claim.id).period()
        bounds = dict.fromkeys(old.period, "") | new.period
        cleared = {"valid_from": "unknown", "valid_until": "open"}
        values: dict[str, Any] = {}
        for name, date in bounds.items():
            if date not in (old.period.get(name), period.get(name, "")):
                values[name] = date or cleared[name]
        links = [name for name in new.links if name not in old.links and self._is_meant(name, new)]
        if project and project != claim.project:
            values["project"] = project
        values |= without_empty(about=self._linked(links, claim))
        if values:
            act(self.draft, claim, "amend", **values)
        was_moved_to_past = new.section == "Past" and old.section != "Past"
        if was_moved_to_past and _holds_in_every_zone(self.view, claim):
            act(self.draft, self.view.record(claim.id), "end")

    def _project_in(self, words: Iterable[str]) -> str:
        """Return the first of a line's words in italics that names a project, or "" if none does."""
        for word in words:
            name = project_name(self.view, word)
            if name in (GLOBAL, PERSONAL) or self.view.records(project=name, limit=1):
                return name
            if "/" in name and " " not in name:  # a repository that has no memory yet
                return name
        return ""

    def _is_meant(self, link: str, line: Line) -> bool:
        """Return whether the owner added this link.

        Any other link is to a page that has since been renamed. So is every link, while no page is known.
        """
        return link in self.ids_by_name or (bool(self.ids_by_name) and link in line.text)

    def _correct(self, claim: Record, line: Line) -> None:
        """Reword a claim. Where the new words cost it its triple, it still belongs on its subject's page."""
        note = act(self.draft, claim, "correct", text=line.text, **_swapped_end(self.view, claim, line.text))
        if note:
            self.notes.append(f"{self.view.label(claim)}: {note}")
        vouch(self.draft, claim.id)
        if claim.subject:
            after = merges.root(self.view, claim.id)
            if not after.relation:
                act(self.draft, after, "amend", about=[claim.subject])

    def _moved_in(self, line: Line, *, is_copy: bool) -> None:
        """Plan a line that came with an id from another page, or is a copy of one on this page."""
        claim = self.view.find(line.id)
        if claim and claim.kind == "claim" and not is_copy:
            self.earlier.bring_back(claim, from_any_page=True)  # it was cut, saved, and only then pasted
            claim = self.view.record(claim.id)
            if claim.status != "active" and claim.text == line.text:
                return
        if is_copy or not (claim and claim.kind == "claim" and claim.status == "active"):
            self._add(line)
            return
        about = self._linked([self.key], claim)
        if about:
            act(self.draft, claim, "amend", about=about)
        if line.text != claim.text:
            self._correct(claim, line)

    def _add(self, line: Line) -> None:
        """Remember a new line as a claim, unless an earlier save has."""
        world = REAL if MONTH.fullmatch(self.key) else self.view.record(self.key).world
        period = ({"valid_until": "unknown"} if line.section == "Past" else {}) | line.period
        memory = without_empty(text=line.text, about=self._linked([self.key, *line.links], None), world=world, **period)
        memory["project"] = self._project_in(line.notes) or self.draft.project
        found = repeated_records(self.view, as_record(self.draft, parse(NewMemory, memory)))
        # An editor that still has the old version open saves the same new line again.
        saved = [
            duplicate
            for duplicate in found
            if duplicate.since > self.base.view.position and duplicate.authority == "owner"
        ]
        if saved:
            self.earlier.bring_back(saved[0])
        elif self.earlier.has_erased_record:
            raise Refused("Its new lines may be ones that were erased. Take them out, sync, and add those you want.")
        else:
            remember(self.draft, memory)

    def _linked(self, names: list[str], claim: Record | None) -> list[str]:
        """Return what these names or page keys stand for, beyond what the claim is about already."""
        found = [self._resolved(name.rpartition("/")[2].removesuffix(".md")) for name in names]
        known = [other.id for other in contents.named_by(self.view, claim)] if claim else []
        return [id for id in dict.fromkeys(found) if id not in known and not MONTH.fullmatch(id)]

    def _resolved(self, name: str) -> str:
        """Return the id that a name stands for, or else the name itself, which will be a new entity's."""
        try:
            return self.ids_by_name.get(name) or self.view.named(name).id
        except NotFound:
            return name


def _swapped_end(view: View, claim: Record, text: str) -> dict[str, str]:
    """Return the claim's new object or value, if its new text only swaps that.

    A line has no place for a triple. Where only its object or value gave way to another, the triple follows.
    """
    old = view.record(claim.object).title if claim.object else claim.value
    if not old or claim.text.count(old) != 1:
        return {}
    start, _, end = claim.text.partition(old)
    new = text[len(start) : len(text) - len(end)]
    is_swap = text == start + new + end and old not in new and 0 < len(new.split()) <= len(old.split())
    return {"object" if claim.object else "value": new} if is_swap else {}


def _holds_in_every_zone(view: View, claim: Record) -> bool:
    """Tell whether a claim is current, and no page that was written further east could show it as past already."""
    periods = periods_of(view, claim.id)
    lead = periods.lead()
    if periods.status != "current":
        return False
    end = dated(lead.end.text) if lead else None
    if lead is None or end is None or end.is_instant:
        return True
    return wall_clock(lead.end.past_from) > view.now + _FURTHEST_EAST


def described(properties: dict[str, Any]) -> dict[str, Any]:
    """Return the properties that describe a record, as a memory would give them."""
    tags = properties.get("tags") or properties.get("Tags")
    aliases = properties.get("aliases")
    return without_empty(
        tags=_names(tags.split(",") if isinstance(tags, str) else tags),
        aliases=_names(aliases),
        **{name: str(properties.get(name) or "") for name in ("type", "project")},
        fields=without_empty(**{name.lower(): properties.get(name) for name in LESSON_FIELDS}),
    )


def _names(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [str(item).strip() for item in items if item is not None and str(item).strip()]


def act(draft: Draft, record: Record, action: str, **values: Any) -> str | None:
    """Plan one revision. Unlike `revise`, it doesn't vouch for the record: only a change to its words does."""
    refuse_secrets(values)
    return ACTIONS[action].plan(draft, record, parse(Revision, {"id": record.id, "action": action, **values}))


def remember(draft: Draft, memory: dict[str, Any]) -> str:
    """Plan one new memory, and return its id."""
    refuse_secrets(memory)
    return plans.run(draft, [Step("remember", {"memories": [memory]})]).memories[0].id


def refuse_private(page: Page, old: Page | None = None) -> None:
    """Refuse text that is newly marked private. It is never stored, so writing the page again would destroy it."""
    had = private_spans("\n".join(old.body)) if old else []
    if len(private_spans("\n".join(page.body))) > len(had):
        raise Refused("A generated page can't keep <private> text. Move that to one of your own notes.")


def new_note(draft: Draft, name: str, page: Page) -> str:
    """Plan the note that a new file in the generated folder holds, and return its id."""
    refuse_private(page)
    values: dict[str, Any] = {"project": draft.project} | described(page.properties())
    is_lesson = values.get("type") == "lesson" or "category" in values.get("fields", {})
    parts = page.parts(is_lesson=is_lesson, has_insight=False)
    text = parts.pop("text")
    fields = values.pop("fields", {}) | without_empty(**parts)
    lesson = {"type": "lesson", "fields": fields} if is_lesson else {}
    read = Record(kind="note", type="note", title=page.title or name, text=text)
    if screen_note(draft.view, read).skipped:
        raise Refused("It holds erased text. Take that out, or delete the file.")
    return remember(draft, values | lesson | {"kind": "note", "title": page.title or name, "text": text})
