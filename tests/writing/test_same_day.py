"""Values of a one-at-a-time relation that begin on the day on which they are said."""

from erstwhile.model.time.dates import DAY, day
from erstwhile.system import clock


def lives_in(city, since):
    return {
        "text": f"Ana lives in {city}",
        "subject": "Ana",
        "relation": "lives_in",
        "object": city,
        "valid_from": since,
    }


def standing(memory, *replies):
    ids = dict.fromkeys(item["id"] for reply in replies for item in reply["memories"])
    claims = [memory.fetch(id) for id in ids]
    return [(claim["status"], "disputed" in claim.get("labels", [])) for claim in claims]


def test_the_later_of_two_values_from_today_succeeds_the_earlier(memory):
    replies = [memory.remember([lives_in(city, "today")]) for city in ("Lisbon", "Porto")]

    assert standing(memory, *replies) == [("past", False), ("current", False)]

    memory.remember([lives_in("Lisbon", "today")])

    assert standing(memory, *replies) == [("current", False), ("past", False)]


def test_two_values_from_an_earlier_day_stay_in_dispute(memory):
    since = day(clock.now() - 3 * DAY)
    replies = [memory.remember([lives_in(city, since)]) for city in ("Lisbon", "Porto")]

    assert [is_disputed for _, is_disputed in standing(memory, *replies)] == [True, True]
