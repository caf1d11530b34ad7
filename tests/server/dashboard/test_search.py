import re

import pytest

from erstwhile.model.text.terms import query_terms
from erstwhile.server.dashboard.formatting import matched
from erstwhile.server.dashboard.pages.search import reasons


def lives_in(city, since):
    text = f"Rui lives in {city}."
    return {"text": text, "subject": "Rui", "relation": "lives_in", "object": city, "valid_from": since}


def leads(response):
    found = re.findall(r'class="said lead".*?>(.*?)</a>', response.text)
    return [re.sub("</?mark>", "", lead) for lead in found]


def test_filters_times_and_pages_narrow_the_list(site, owner):
    assert "Nothing is remembered yet" in site.get("/search").text
    owner.remember([lives_in("Faro", "2019"), lives_in("Porto", "2024")])
    owner.remember([{"text": f"Ferry {n} is blue.", "tags": ["boats"]} for n in range(17)])

    first, rest = site.get("/search", tag="boats"), site.get("/search", tag="boats", offset=15)
    assert "offset=15" in first.text
    assert leads(first) + leads(rest) == [f"Ferry {n} is blue." for n in reversed(range(17))]
    assert leads(site.get("/search", status="past")) == ["Rui lives in Faro."]
    assert leads(site.get("/search", query="Rui lives", valid_at="2021"))[0] == "Rui lives in Faro."
    assert "Nothing matches" in site.get("/search", query="photosynthesis").text


def test_a_mistyped_filter_keeps_the_form(site):
    for bad in ({"after": "soonish"}, {"kind": "x"}, {"source": "nowhere"}):
        response = site.get("/search", query="ferries", **bad)
        assert response.status_code == 400
        assert 'value="ferries"' in response.text


@pytest.mark.slow
def test_searching_from_the_keyboard(page, site, owner):
    owner.remember([lives_in("Faro", "2019"), lives_in("Porto", "2024")])
    page.goto(site.url("/search"))
    page.keyboard.press("/")
    page.keyboard.type("where Rui is living\n")
    page.locator(".why").first.wait_for()

    first = page.locator(".hits > li").first
    assert first.locator(".lead mark").all_inner_texts() == ["Rui", "lives"]
    assert "Has your words" in first.inner_text()
    first.get_by_text("1 earlier version").click()
    assert first.get_by_text("Rui lives in Faro.").is_visible()
    first.press("Enter")
    page.get_by_role("heading", name="Rui lives in Porto.").wait_for()


@pytest.mark.no_space
@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("C# and C++ (cafés), 我住在北京市", "c++ cafe 北京", ["C++", "cafés", "北京"]),
        ("我的猫很小", "猫", ["猫"]),
        ("ខ្ញុំរស់នៅភ្នំពេញឥឡូវ", "ភ្នំពេញ", ["ភ្នំពេញ"]),
        ("ကျွန်တော်ရန်ကုန်မှာနေတယ်", "ကုန်", ["ကုန်"]),
        ("ฉันอยู่ที่เชียงใหม่แล้ว", "เชียงใหม่", ["เชียงใหม่"]),
        ("मैं दिल्ली में cafe\u0301s", "दिल्ली cafe", ["दिल्ली", "cafe\u0301s"]),
    ],
)
def test_words_are_marked_as_the_index_reads_them(text, query, marked):
    assert [run.text for run in matched(text, query_terms(query)) if run.is_marked] == marked


@pytest.mark.no_space
def test_reasons_share_one_scale():
    first, second = reasons([{"keywords": 3, "coverage": 1, "pinned": -1}, {"meaning": 2}])
    assert [(reason.points, reason.width) for reason in first + second] == [(4, 100), (-1, 25), (2, 50)]


@pytest.mark.sqlite
def test_true_on_says_what_held_then_and_when_the_best_match_did_not(site, owner):
    other = {"text": "Kim lives in Cork.", "subject": "Kim", "relation": "lives_in", "object": "Cork"}
    owner.remember([lives_in("Faro", "2019"), lives_in("Porto", "2024"), other | {"valid_from": "2010"}])

    then = site.get("/search", query="Where does Rui live?", valid_at="2021").text
    assert "true then" in then
    assert "badge is-past" not in then
    assert "not-then" not in then
    before = site.get("/search", query="Where does Rui live?", valid_at="2015").text
    assert re.search(r"wasn't true on 2015.*Rui lives in Porto", before, re.S)
