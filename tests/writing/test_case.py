"""Case tells two paths, flags, units or identifiers apart, and no two words or names."""

import pytest

from erstwhile.model.text.casing import differ_in_case, sentence_key
from tests.driving import revise, store

DIFFERENT = [
    ("The verbose flag is -v.", "The verbose flag is -V."),
    ("The limit is 10 Mb.", "The limit is 10 MB."),
    ("The limit is 10Mb", "The limit is 10MB"),
    ("The data lives in /srv/Data.", "The data lives in /srv/data."),
    ("The key is userId", "The key is userID"),
    ("Set HTTP_PROXY first", "Set http_proxy first"),
    ("Read README.md first", "Read readme.md first"),
    ("The branch is `Main`", "The branch is `main`"),
    ("Years are written as %Y", "Years are written as %y"),
]
SAME = [
    ("the limit is 10 MB", "The limit is 10 MB."),
    ("We use PostgreSQL on GitHub", "we use postgresql on Github"),
    ("ANA LIVES IN PORTO", "Ana lives in Porto"),
    ("The API is Node.js on macOS", "The api is node.js on MacOS"),
    ("Config.yaml holds the port", "config.yaml holds the port"),
    ("It ships on 5 May", "It ships on 5 may"),
]


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_case_that_means_something_tells_sentences_apart(one, other):
    assert sentence_key(one) != sentence_key(other)
    assert differ_in_case(one, other)


@pytest.mark.parametrize(("one", "other"), SAME)
def test_other_case_does_not(one, other):
    assert sentence_key(one) == sentence_key(other)


def test_the_two_are_look_alikes_and_each_can_be_said_again(memory):
    lower, upper = store(memory, "The verbose flag is -v."), store(memory, "The verbose flag is -V.")

    assert (upper["outcome"], upper["similar"][0]["id"]) == ("created", lower["id"])
    assert store(memory, "the verbose flag is -v")["id"] == lower["id"]
    assert store(memory, "the verbose flag is -V")["id"] == upper["id"]
    assert [finding["check"] for finding in memory.reflect()["findings"]] == ["contradictions"]
    revise(memory, lower["id"], "correct", text="The verbose flag is -V.")
    assert memory.fetch(lower["id"])["status"] == "merged"


@pytest.mark.parametrize("end", ["value", "object"])
def test_a_path_in_another_case_succeeds_the_first(memory, end):
    def located(path):
        return store(memory, f"The data is in {path}.", subject="Data", relation="lives_in", **{end: path})

    first = located("/srv/Data")

    assert located("/srv/data")["ended"] == [first["id"]]
