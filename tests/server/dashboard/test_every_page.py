"""What must hold on any page, tried on all that the links lead to."""

import re
from collections import Counter
from urllib.parse import parse_qsl, urlsplit

import lxml.html
import pytest

from erstwhile import Memory
from erstwhile.server.dashboard.request import every_route
from tests.driving import revise, store
from tests.recall.test_sessions import answered, asked, keep_session, step
from tests.server.dashboard.accessibility import violations

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

MARKUP = """"'></a></svg></textarea><img src=//x.invalid/a onerror=alert(1)><script>alert(1)</script>{{7*7}}\u202e"""
OF_A_KIND = 4
ODD = ["\x00", "-1", "9" * 30, "%_'\"\\", "9999-12-31", "0001"]


@pytest.fixture
def remembered(home):
    with Memory(actor=MARKUP, project=MARKUP) as agent, Memory(actor=MARKUP, mode="inbox") as proposer:
        source = agent.ingest(
            title=MARKUP, publisher=MARKUP, messages=[{"id": MARKUP, "speaker": MARKUP, "text": MARKUP}]
        )
        evidence = [{"passage": source["passages"][0]["id"], "quote": MARKUP}, {"url": "javascript:alert(1)"}]
        common = {"tags": [MARKUP], "fields": {"why": MARKUP}, "about": [MARKUP]}
        edge = {"subject": MARKUP, "relation": "lives_in", "valid_from": "2020"}
        claim = store(agent, f"Old {MARKUP}", object=f"A {MARKUP}", evidence=evidence, **edge, **common)
        other = store(agent, f"New {MARKUP}", object=f"B {MARKUP}", **edge | {"valid_from": f"label:{MARKUP}"})
        revise(agent, claim["id"], "contradict", reason=MARKUP, others=[other["id"]])
        note = store(agent, f"![]({MARKUP})", kind="note", title=f"Note {MARKUP}", **common)
        revise(agent, note["id"], "correct", reason=MARKUP, text=f"Now {MARKUP}")
        store(agent, f"Event {MARKUP}", type="event", valid_from="2024-05", **common)
        store(agent, kind="entity", type="need", title=f"Need {MARKUP}", about=[MARKUP])
        store(agent, f"Purpose {MARKUP}", subject=MARKUP, relation="purpose", object=f"Need {MARKUP}")
        turn = {"turn": "Work:0"}
        keep_session(
            agent,
            "Work",
            asked(MARKUP),
            step("command", f"$ make {MARKUP}\n! {MARKUP}", "failed") | turn,
            step("files", f"edited {MARKUP}") | turn,
            step("command", f"$ make {MARKUP}", "ok") | turn,
            step("todo", f"- [ ] {MARKUP}") | turn,
            step("commit", f"commit 1234567: {MARKUP}") | turn,
            answered(f"{MARKUP}\n\n```\n{MARKUP}\n```"),
        )
        proposer.remember([{"text": f"Proposed {MARKUP}", **common}], reason=MARKUP, model=MARKUP)
        agent.search(MARKUP)


def shape(address):
    parts = urlsplit(address)
    path = re.sub(r"/[0-9a-z]{12}(@\d+)?(?=/|$)", "/ID", parts.path)
    return path, frozenset(name for name, _ in parse_qsl(parts.query))


def crawl(site):
    """Each address with its page, a few of each shape."""
    waiting, seen, shapes = ["/s/default/", "/s/default/search?query=alert"], set(), Counter()
    for address in waiting:
        if address in seen or shapes[shape(address)] >= (OF_A_KIND if len(shape(address)[1]) < 2 else 1):
            continue
        seen.add(address)
        shapes[shape(address)] += 1
        reply = site.client.get(address, follow_redirects=True)
        assert reply.status_code == 200, address
        document = lxml.html.fromstring(reply.text)
        links = (link.partition("#")[0] for link in document.xpath("//a/@href"))
        waiting += [link for link in links if link.startswith("/s/") and len(shape(link)[1]) < 3]
        yield address, document


def test_every_page_keeps_text_as_text_takes_any_argument_and_fits_a_phone(remembered, site, request):
    """One test, since the crawl takes long. Only the last parts need a browser."""
    pages = list(crawl(site))
    check_that_remembered_text_stays_text(pages)
    check_that_no_argument_makes_one_fail(pages, site)
    check_that_every_route_was_reached(pages)
    page = request.getfixturevalue("page")
    check_that_each_fits_a_phone_and_labels_its_controls(pages, site, page)
    check_that_each_is_accessible(pages, site, page)


def check_that_every_route_was_reached(pages):
    """A new page fails here until `remembered` holds something that links to it."""
    paths = {urlsplit(address).path.removeprefix("/s/default") for address, _ in pages}
    patterns = [re.sub(r"{.*?}", "[^/]+", route.path) for route in every_route() if route.section]
    assert not [pattern for pattern in patterns if not any(re.fullmatch(pattern, path) for path in paths)]


def check_that_remembered_text_stays_text(pages):
    showing = set()
    for address, document in pages:
        assert not document.xpath("//script[not(@src)] | //style | //@style | //@*[starts-with(name(), 'on')]"), address
        assert all(source.startswith("/static/") for source in document.xpath("//@src")), address
        assert all(link.startswith(("/s", "#")) for link in document.xpath("//@href")), address
        assert "alert" not in document.findtext(".//title"), address
        shown = "".join(document.xpath("//body//text()[not(ancestor::textarea)]"))
        assert "\u202e" not in shown, address
        showing |= {address.split("/")[3].partition("?")[0]} if "</a></svg>" in shown else set()
    assert showing >= {"", "search", "records", "graph", "timeline", "review", "activity", "calls"}
    assert showing >= {"sessions", "projects", "files"}


def check_that_no_argument_makes_one_fail(pages, site):
    arguments = {}
    for address, document in pages:
        names = shape(address)[1] | set(document.xpath("//main//form[not(@method='post')]//@name"))
        arguments.setdefault(shape(address)[0], (urlsplit(address).path, {"valid_at", "known_at"}))[1].update(names)
    for path, names in arguments.values():
        for name in sorted(names):
            for value in ODD:
                assert site.client.get(path, params={name: value}).status_code < 500, (path, name, value)


def check_that_each_fits_a_phone_and_labels_its_controls(pages, site, page):
    page.set_viewport_size({"width": 375, "height": 700})
    for address in {shape(address)[0]: address for address, _ in reversed(pages)}.values():
        page.goto(site.origin + address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, address
        unlabelled = page.locator("input:not([type=hidden]), select, textarea").evaluate_all(
            "all => all.filter(one => !one.labels.length && !one.ariaLabel).map(one => one.name)"
        )
        assert not unlabelled, address


def check_that_each_is_accessible(pages, site, page):
    """Each page that has a kind of element that none before it had, so that every route, tab and part is seen."""
    page.set_viewport_size({"width": 1280, "height": 900})
    seen, faults = set(), []
    for address, document in pages:
        parts = {shape(address)[0], *((element.tag, element.get("class")) for element in document.iter())}
        if not parts <= seen:
            seen |= parts
            page.goto(site.origin + address)
            faults += [f"{address[:60]}: {fault}" for fault in violations(page)]
    assert not faults, "\n".join(faults)


def test_no_path_makes_a_route_fail(remembered, site):
    for route in every_route():
        for value in ("%00", "nothing", "0" * 12):
            path = re.sub(r"{.*?}", value, route.path)
            assert (site.get if route.method == "GET" else site.post)(path).status_code < 500, path


def test_an_empty_memory_says_on_every_view_what_to_do(site):
    for path in ("/search", "/graph", "/timeline", "/review", "/activity", "/calls", "/frames"):
        assert lxml.html.fromstring(site.get(path).text).xpath("//*[contains(@class, 'empty')]//p"), path


def test_another_process_shows_live_and_the_theme_is_remembered(site, page, memory):
    page.goto(site.url("/search"))
    store(memory, "The launch is on Friday.")
    page.get_by_text("The launch is on Friday.").first.wait_for()
    ground = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(ground)
    page.get_by_label("Switch between light and dark").click()
    page.locator("main").focus()
    page.keyboard.type("ga")
    page.wait_for_url("**/activity")
    assert page.evaluate(ground) != light


def test_the_switch_leads_to_another_space(site, page):
    with Memory(space="work") as work:
        store(work, "The launch is on Friday.")
    page.goto(site.url("/"))
    page.get_by_label("Space: default").click()
    page.get_by_role("link", name="work", exact=True).click()
    page.get_by_role("link", name="Search", exact=True).first.click()
    page.get_by_text("The launch is on Friday.").first.wait_for()
    assert "Friday" not in site.get("/search").text
