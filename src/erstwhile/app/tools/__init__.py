"""What answers each tool."""

from collections.abc import Callable

from erstwhile.app.api import Arguments
from erstwhile.app.session import Session
from erstwhile.app.tools import reads, search, writes
from erstwhile.model.replies import Reply, ReplyRecord

HANDLERS: dict[str, Callable[[Session, Arguments], ReplyRecord | Reply]] = {
    "search": search.answer_search,
    "brief": search.answer_brief,
    "remember": writes.answer_remember,
    "ingest": writes.answer_ingest,
    "revise": writes.answer_revise,
    "resolve": writes.answer_resolve,
    "report_use": writes.answer_report_use,
    "fetch": reads.answer_fetch,
    "explore": reads.answer_explore,
    "timeline": reads.answer_timeline,
    "reflect": reads.answer_reflect,
    "status": reads.answer_status,
    "log": reads.answer_log,
}
