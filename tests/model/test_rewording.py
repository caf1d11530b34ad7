import pytest

from erstwhile.model.code.anchors import CodeChange
from erstwhile.model.code.rewording import reworded

pytestmark = pytest.mark.no_space


def renamed(name, now, path="src/parser.py"):
    return CodeChange(kind="renamed", name=name, now=now, path=path)


def moved_file(name, path, now):
    return CodeChange(kind="moved", name=name, now=now, path=path, new_path=now, name_kind="path")


def revalued(name, old, now):
    return CodeChange(kind="value", name=name, old_value=old, now=now)


@pytest.mark.parametrize(
    ("text", "changes", "expected"),
    [
        ("read_a() calls read_all().", [renamed("read_a", "load")], "load() calls read_all()."),
        ("a_x calls b_x.", [renamed("a_x", "b_x"), renamed("b_x", "c_x")], "b_x calls c_x."),
        ("load_all is in load_all.py.", [renamed("load_all", "read", "src/load_all.py")], "read is in load_all.py."),
        ("See parser.py.", [moved_file("parser.py", "src/parser.py", "src/times.py")], "See times.py."),
        ("See parser.py.", [moved_file("parser.py", "src/parser.py", "lib/times.py")], "See lib/times.py."),
        ("a.py, not old/a.py or a.pyi", [moved_file("a.py", "a.py", "b.py")], "b.py, not old/a.py or a.pyi"),
        ("f_x is in a.py", [CodeChange(kind="moved", name="f_x", path="a.py", now="b.py")], "f_x is in b.py"),
        ("MIN_N is 3, MAX_N is 3, not 3.5.", [revalued("MAX_N", "3", "5")], "MIN_N is 3, MAX_N is 5, not 3.5."),
        ("HOME_DIR is `a`.", [revalued("HOME_DIR", '"a"', r'"\1"')], r"HOME_DIR is `\1`."),
    ],
)
def test_only_what_changed_is_reworded(text, changes, expected):
    assert reworded(text, changes) == expected
