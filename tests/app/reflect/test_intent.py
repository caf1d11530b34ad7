from erstwhile.app.reflect import checks as _checks  # noqa: F401 - they register themselves
from erstwhile.app.reflect.findings import CHECKS
from tests.driving import revise, store

OF_INTENT = [name for name, check in CHECKS.items() if check.look.__module__.endswith(("intent", "signals"))]


def thing(memory, type, title, **fields):
    return store(memory, kind="entity", type=type, title=title, fields=fields)["id"]


def tie(memory, subject, relation, object, **fields):
    text = f"{subject} {relation} {object}."
    return store(memory, text, subject=subject, relation=relation, object=object, fields=fields)["id"]


def found(memory, *checks):
    findings = memory.reflect(checks=list(checks), limit=50, max_chars=50_000)["findings"]
    return [finding for finding in findings if finding["check"] in OF_INTENT]


def titles(memory, check):
    return [finding["subjects"][0]["title"] for finding in found(memory, check)]


def test_someone_who_never_uses_the_vocabulary_sees_nothing(memory):
    thing(memory, "person", "Ana")
    thing(memory, "project", "Atlas")
    tie(memory, "Ana", "owns", "Atlas")
    tie(memory, "Atlas", "purpose", "Ana")
    tie(memory, "Atlas", "contains", "Billing")
    assert found(memory, *OF_INTENT) == []


def test_a_need_is_attached_by_current_edges_and_through_merges(memory):
    thing(memory, "role", "Coach")
    need, twin = thing(memory, "need", "Feedback"), thing(memory, "need", "Honest reviews")
    thing(memory, "need", "A desk", lifecycle_state="resolved")
    edge = tie(memory, "Coach", "contains", "Honest reviews")
    assert titles(memory, "unattached_needs") == ["Feedback"]
    revise(memory, need, "merge", others=[twin])
    assert titles(memory, "unattached_needs") == []
    revise(memory, edge, "end", valid_until="2020")
    assert titles(memory, "unattached_needs") == ["Feedback"]


def test_only_roles_and_those_who_fill_them_lack_a_purpose_and_each_shows_once(memory):
    for type in ("need", "resource", "output", "agent"):
        thing(memory, type, f"Some {type}")
    thing(memory, "role", "Coach")
    assert titles(memory, "missing_purpose") == titles(memory, "entities_without_purpose") == ["Coach"]
    assert [one["check"] for one in found(memory) if one["subjects"][0]["title"] == "Coach"] == ["missing_purpose"]

    thing(memory, "agent", "Ana")
    tie(memory, "Ana", "fills", "Coach")
    tie(memory, "Some resource", "purpose", "Ana")
    assert sorted(titles(memory, "missing_purpose")) == ["Ana", "Coach"]
    [narrow] = found(memory, "entities_without_purpose")
    memory.resolve([{"id": narrow["id"], "verdict": "dismiss"}])
    assert titles(memory, "entities_without_purpose") == []

    tie(memory, "Coach", "purpose", "Some agent")
    assert titles(memory, "missing_purpose") == []


def test_an_agent_carries_the_costs_of_its_roles_and_not_of_those_who_serve_it(memory):
    thing(memory, "agent", "Ana", capacity=0.3)
    thing(memory, "role", "Coach")
    tie(memory, "Ana", "fills", "Coach")
    tie(memory, "Ana", "purpose", "Family", cost=0.1)
    tie(memory, "Coach", "purpose", "Juniors", cost=0.2)
    tie(memory, "Mentor", "purpose", "Ana", cost=5)
    assert found(memory, "overloaded_agents") == []

    tie(memory, "Coach", "purpose", "Seniors", cost=1)
    [finding] = found(memory, "overloaded_agents")
    assert (finding["load"], finding["capacity"]) == (1.3, 0.3)
    memory.resolve([{"id": finding["id"], "verdict": "dismiss"}])
    assert found(memory, "overloaded_agents") == []
    tie(memory, "Coach", "purpose", "Parents", cost=1)
    assert titles(memory, "overloaded_agents") == ["Ana"]


def test_a_completed_session_should_leave_something(memory):
    thing(memory, "session", "Kickoff", status="completed")
    thing(memory, "session", "Retro")
    assert titles(memory, "phantom_sessions") == ["Kickoff"]
    tie(memory, "Plan", "produced_in", "Kickoff")
    assert titles(memory, "phantom_sessions") == []


def test_each_kind_of_ego_drift_shows_without_the_other(memory):
    thing(memory, "agent", "Ana")
    thing(memory, "role", "Coach")
    tie(memory, "Ana", "fills", "Coach")
    tie(memory, "Coach", "purpose", "Juniors")
    [finding] = found(memory, "ego_drift_check")
    assert (finding["without_need"][0]["title"], finding.get("serves_itself")) == ("Juniors", None)

    thing(memory, "need", "Feedback")
    tie(memory, "Coach", "contains", "Feedback")
    assert found(memory, "ego_drift_check") == []

    tie(memory, "Coach", "purpose", "Ana")
    [finding] = found(memory, "ego_drift_check")
    assert (finding["serves_itself"][0]["title"], finding.get("without_need")) == ("Ana", None)


def test_constraints_on_agents_with_the_most_roles_come_first(memory):
    for agent, roles in {"Ana": 3, "Bo": 2, "Cy": 1}.items():
        thing(memory, "agent", agent)
        thing(memory, "constraint", f"Rule of {agent}", constraint_type="approach")
        tie(memory, f"Rule of {agent}", "governs", agent)
        for number in range(roles):
            thing(memory, "role", f"Role {number}")
            tie(memory, agent, "fills", f"Role {number}")
    assert titles(memory, "constraint_role_analysis") == ["Rule of Ana", "Rule of Bo"]


def test_a_stock_shows_while_it_runs_down(memory):
    trust = thing(memory, "stock", "Trust", trend="depleting", level=0)
    tie(memory, "Ana", "has_stock", "Trust")
    [finding] = found(memory, "depleting_stocks")
    assert (finding["level"], finding["held_by"][0]["title"]) == (0, "Ana")
    revise(memory, trust, "amend", fields={"trend": "stable"})
    assert found(memory, "depleting_stocks") == []


def test_a_frame_that_was_begun_names_its_empty_layers_once(memory):
    thing(memory, "role", "Coach")
    assert titles(memory, "incomplete_frames") == []
    tie(memory, "Coach", "purpose", "Juniors")
    assert titles(memory, "incomplete_frames") == ["Coach"]

    thing(memory, "agent", "Ana", is_root=True)
    thing(memory, "constraint", "Ask first", constraint_type="approach")
    tie(memory, "Ana", "fills", "Coach")
    tie(memory, "Ask first", "governs", "Ana")
    [finding] = found(memory, "incomplete_frames")
    assert finding["empty"] == ["understanding", "priorities", "composition", "mechanics"]
