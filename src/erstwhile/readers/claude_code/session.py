"""What a transcript says about the session itself: its id, place and title."""

from dataclasses import dataclass, field

from erstwhile.model.material import Part
from erstwhile.readers import chats
from erstwhile.readers.jsonl import Record, text_at


@dataclass
class Session:
    stem: str  # the file's name, which is the session's id unless it was renamed
    recorded_id: str = ""
    directory: str = ""
    branch: str = ""
    custom_title: str = ""
    ai_title: str = ""
    summaries: list[tuple[str, str]] = field(default_factory=list)  # the last message that each covers, and its text

    @property
    def id(self) -> str:
        return self.recorded_id or self.stem

    def add(self, record: Record) -> None:
        # A resumed session may begin with records that still carry the earlier session's id.
        if not self.recorded_id or record.get("sessionId") == self.stem:
            self.recorded_id = text_at(record, "sessionId")
        self.directory = self.directory or text_at(record, "cwd")  # later ones follow the shell around
        self.branch = self.branch or text_at(record, "gitBranch")
        match record.get("type"):
            case "custom-title":
                self.custom_title = text_at(record, "customTitle")
            case "ai-title":
                self.ai_title = text_at(record, "aiTitle")
            case "summary":
                self.summaries.append((text_at(record, "leafUuid"), text_at(record, "summary")))

    def title(self, parts: list[Part], uuids: set[str]) -> str:
        # A summary whose last message isn't in this file describes another session.
        summaries = [text for leaf, text in reversed(self.summaries) if not leaf or leaf in uuids or not parts]
        given = next(filter(str.strip, (self.ai_title, *summaries)), "")
        title = " ".join(self.custom_title.split()) or chats.title(given, parts)
        return title if title.strip("…") else f"Claude Code session {self.id}"
