import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from erstwhile.server.dashboard.graph.drawing import around
from tests.driving import revise, store

pytestmark = pytest.mark.slow_on_postgres


def tie(memory, subject, relation, object, **more):
    return store(memory, f"{subject} {relation} {object}.", subject=subject, relation=relation, object=object, **more)


def edges(response):
    """Each edge as a screen reader hears it."""
    assert response.status_code == 200
    return set(re.findall(r'<a id="edge-[^>]*aria-label="(.*?)"', response.text))


def places(response):
    found = re.findall(r'<a id="node-[^>]*aria-label="(.*?),.*?class="body" x="(.*?)" y="(.*?)"', response.text, re.S)
    return {name: (x, y) for name, x, y in found}


@pytest.fixture
def moves(memory):
    for city, year in [("Lisbon", "2020"), ("Porto", "2023"), ("Faro", "2999")]:
        tie(memory, "Ana", "lives_in", city, valid_from=year)


def test_true_on_changes_how_edges_stand_and_moves_no_node(moves, site):
    now, then = site.get("/graph", id="Ana"), site.get("/graph", id="Ana", valid_at="2021")

    assert edges(now) == {"Ana lives in Lisbon, past", "Ana lives in Porto, current", "Ana lives in Faro, future"}
    assert edges(then) == {
        "Ana lives in Lisbon, true then",
        "Ana lives in Porto, not yet true",
        "Ana lives in Faro, not yet true",
    }
    assert len(places(now)) == 4
    assert places(then) == places(now)
    assert edges(site.get("/graph", id="Ana", past="hide")) == {"Ana lives in Porto, current"}


def test_known_on_shows_what_was_believed_then_in_the_same_places(memory, site):
    tie(memory, "Ana", "uses", "Vim")
    wrong, amended = tie(memory, "Ana", "uses", "Cobol"), tie(memory, "Ana", "uses", "Rust")
    revise(memory, wrong["id"], "retract", "A mix-up")
    revise(memory, amended["id"], "correct", text="Ana uses Go.", object="Go")
    tie(memory, "Ana", "uses", "Zig")
    undone = tie(memory, "Go", "uses", "Zig")
    revise(memory, undone["change"], "undo")

    now, then = site.get("/graph", id="Ana"), site.get("/graph", id="Ana", known_at=amended["change"])

    assert edges(now) == {f"Ana uses {tool}, current" for tool in ("Vim", "Go", "Zig")}
    assert edges(then) == {f"Ana uses {tool}, current" for tool in ("Vim", "Cobol", "Rust")}
    assert all(places(then)[name] == places(now)[name] for name in ("Ana", "Vim"))


def test_disputes_and_filters(memory, site):
    for city in ("Lisbon", "Porto"):
        store(memory, kind="entity", type="place", title=city)
        tie(memory, "Ana", "lives_in", city, valid_from="2020")
    tie(memory, "Ana", "uses", "Vim")
    tie(memory, "Vim", "depends_on", "C")
    tie(memory, "Ana", "rides", "Dragon", world="novel")
    homes = {"Ana lives in Lisbon, disputed", "Ana lives in Porto, disputed"}

    assert edges(site.get("/graph", id="Ana", relation="lives_in")) == homes
    assert edges(site.get("/graph", id="Ana", type="place")) == homes
    assert edges(site.get("/graph", id="Ana", depth=1)) == homes | {"Ana uses Vim, current"}
    assert "Vim depends on C, current" in edges(site.get("/graph", id="Ana"))
    assert edges(site.get("/graph", world="novel")) == {"Ana rides Dragon, current"}


def test_a_hub_is_cut_says_so_and_no_labels_overlap(memory, site):
    spokes = [{"subject": "Hub", "relation": "depends_on", "object": f"Part {'x' * (n % 17)}{n}"} for n in range(45)]
    memory.remember([spoke | {"text": f"Hub needs {spoke['object']}."} for spoke in spokes])
    hub = memory.fetch("Hub")["id"]
    with memory.session.space().view() as view:
        drawing = around(view, [hub], lit=[])
    boxes = [node.box for node in drawing.nodes] + [edge.route.label for edge in drawing.edges]

    assert 15 < len(drawing.nodes) < 30
    assert not any(one.meets(other) for one, other in combinations(boxes, 2))
    first, opened = site.get("/graph", id=hub), site.get("/graph", id=hub, open=hub)
    assert "more than fits" in first.text
    assert places(first).items() < places(opened).items()


def test_the_map_names_communities_and_a_change_lights_what_it_touched(memory, site):
    assert "Nothing is connected yet" in site.get("/graph").text
    for hub, parts in {"Kitchen": ("Oven", "Sink", "Table"), "Garden": ("Pond", "Shed")}.items():
        for part in parts:
            tie(memory, hub, "has", part)
    said = memory.remember([{"text": "The pond froze over.", "about": ["Pond"]}])

    assert re.findall(r">(\w+) and \w+</text>", site.get("/graph").text) == ["Kitchen", "Garden"]
    changed = site.get("/graph", change=said["change"])
    assert re.findall(r'aria-label="([^"]*)"\s+class="node [^"]* lit', changed.text) == ["The pond froze over., fact"]
    assert "Garden has Pond, current" in edges(changed)


def test_bad_arguments_are_refused(moves, site):
    asked = [{"id": "Nobody"}, {"change": "x"}, {"depth": "9"}, {"view": "x"}, {"valid_at": "soon"}, {"lit": "x,,"}]

    assert [site.get("/graph", **query).status_code for query in asked] == [400, 404, 400, 400, 400, 200]
    assert 'id="graph-depth"' in site.get("/graph", id="Ana", depth=9).text


@pytest.mark.slow
def test_selecting_expanding_and_a_view_that_outlasts_a_swap(moves, memory, site, page):
    claim = tie(memory, "Porto", "located_in", "Portugal")["id"]
    page.goto(site.url("/graph?id=Ana&depth=1"))
    canvas, panel = page.locator("#graph-canvas"), page.locator(".graph-panel:visible")
    views = [canvas.get_attribute("viewBox")]
    for move in (
        lambda: (page.mouse.move(400, 250), page.mouse.wheel(0, 100)),
        lambda: (page.mouse.down(), page.mouse.move(430, 270, steps=3), page.mouse.up()),
        lambda: page.keyboard.press("ArrowLeft"),
        lambda: page.keyboard.press("-"),
    ):
        move()
        expect(canvas).not_to_have_attribute("viewBox", views[-1])
        views.append(canvas.get_attribute("viewBox"))

    page.get_by_role("link", name=re.compile("^Porto, ")).click()
    panel.get_by_role("link", name="Expand").click()
    expect(page.locator(f"#edge-{claim}")).to_be_visible()
    expect(canvas).to_have_attribute("viewBox", views[-1])
    expect(panel.get_by_role("heading")).to_have_text("Porto")

    page.locator(f"#edge-{claim}").press("Enter")
    expect(panel.get_by_role("heading")).to_have_text("Porto located_in Portugal.")
    expect(panel.get_by_role("link", name="Activity")).to_have_attribute("href", f"/s/default/activity?record={claim}")
    page.keyboard.press("Escape")
    expect(panel).to_have_count(0)
    expect(page.locator(f"#edge-{claim}")).to_be_focused()


@pytest.mark.sqlite
def test_the_limit_of_expanding_is_explained(memory, site):
    tie(memory, "Ana", "uses", "Vim")
    (id,) = re.findall(r'<a id="node-(\w+)"[^>]*aria-label="Vim', site.get("/graph", id="Ana").text)

    assert "No more can be expanded" not in site.get("/graph", id="Ana").text
    assert "No more can be expanded" in site.get("/graph", id="Ana", open=[id] * 6).text


@pytest.mark.slow
@pytest.mark.sqlite
def test_the_filters_cover_nothing_and_escape_closes_menus(moves, page, site):
    page.goto(site.url("/graph?id=Ana"))
    page.locator("#graph-filters summary").click()
    choices = page.locator("#graph-choices").bounding_box()
    assert choices["y"] + choices["height"] <= page.locator("#graph-canvas").bounding_box()["y"]
    page.keyboard.press("Escape")
    expect(page.locator("#graph-choices")).to_be_hidden()

    page.locator(".spaces summary").click()
    expect(page.locator(".spaces a")).to_be_visible()
    expect(page.locator(".spaces a")).to_have_attribute("href", "/s/default/graph")
    page.keyboard.press("Escape")
    expect(page.locator(".spaces a")).to_be_hidden()
