"""The tools that rank: `search`, and `brief` with a topic."""

from erstwhile.app.session import Session
from erstwhile.model.requests import reads
from erstwhile.model.traces import stage
from erstwhile.recall.brief import compose_brief
from erstwhile.recall.brief.items import BriefReply
from erstwhile.recall.search.load import load_page
from erstwhile.recall.search.present import SearchResult, present
from erstwhile.recall.search.query import embed, parse
from erstwhile.recall.search.rank import rank
from erstwhile.recall.search.sentence_judge import SentenceJudge
from erstwhile.recall.space import Space, views_of


def search(session: Session, spaces: list[Space], request: reads.Search) -> SearchResult:
    """Search these spaces. From ranking on, each is read in one snapshot, which opens once the model has answered."""
    wordings = list(dict.fromkeys(filter(None, [request.query, *request.wordings]))) or [""]
    request = request.model_copy(update={"query": wordings[0]})
    parsed = [[parse(space, wording, request.known_at) for wording in wordings] for space in spaces]
    questions = [[embed(session.embeddings, query) for query in queries] for queries in parsed]
    project = session.project
    code = session.code(request.valid_at, waits=False)
    judge = SentenceJudge(session.embeddings.judging.model)
    with views_of(spaces, request.known_at, code) as views:
        rankings = [
            rank(space, view, request, asked, project)
            for space, view, asked in zip(spaces, views, questions, strict=True)
        ]
        page = load_page(rankings, request, session.author.actor, judge)
        result = present(page, request)
    for space in spaces:
        session.usage.judged(space, judge)
    return result


def answer_search(session: Session, request: reads.Search) -> SearchResult:
    """Search the spaces that the request names, or else all that are granted, and note what was retrieved."""
    names = [request.space, *request.spaces] if request.space else request.spaces
    spaces = list(dict.fromkeys(session.space(name) for name in names or session.grants))
    result = search(session, spaces, request)
    for space in spaces:
        session.usage.retrieved(space, result)
        if not (request.offset or request.known_at):
            session.usage.searched(space, request.query, missed=result.is_weak)
    return result


def answer_brief(session: Session, request: reads.Brief) -> BriefReply:
    """Compose the brief on a topic or on the caller's project, and note what was retrieved."""
    space = session.space(request.space)
    question = embed(session.embeddings, parse(space, request.query, request.known_at))
    project = session.project
    enclosing = session.enclosing
    with stage("compose"), space.view(request.known_at, code=session.code()) as view:
        brief = compose_brief(space, view, request, question, project=project, enclosing=enclosing)
    session.usage.retrieved(space, brief)
    return brief
