import json

import pytest

from erstwhile.files.readers.file import File
from erstwhile.files.readers.json_stream import LIST, keys_in_head

pytestmark = pytest.mark.no_space


def test_the_keys_of_json_that_breaks_off_are_found_and_none_inside_its_text(tmp_path):
    export = {"results": [{"id": 1, "memory": 'She wrote "hash": {"x": ]', "metadata": {"app": "a"}}], "late": "z" * 99}
    path = tmp_path / "export.json"
    path.write_text(json.dumps(export)[:-20])

    assert keys_in_head(File(path)) == {
        (): {"results", "late"},
        ("results", LIST): {"id", "memory", "metadata"},
        ("results", LIST, "metadata"): {"app"},
    }
