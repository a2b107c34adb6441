import json
import tomllib

import jsonschema
import pytest
from harness import ROOT

from kernelgen.spec.read import KEYS
from kernelgen.spec.schedules import SCHEDULES

SCHEMA = json.loads((ROOT / "kernelgen/spec/schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def test_the_schema_has_the_readers_keys_and_schedules():
    VALIDATOR.check_schema(SCHEMA)
    assert set(SCHEMA["properties"]) == set(KEYS)
    assert SCHEMA["properties"]["schedule"]["enum"] == list(SCHEDULES)


@pytest.mark.parametrize("folder", ["kernelgen/specs", "examples/specs", "templates/new"])
def test_every_spec_of_ours_is_valid(folder):
    files = list((ROOT / folder).rglob("*.toml"))
    assert files
    assert [(f.name, e.message) for f in files for e in VALIDATOR.iter_errors(tomllib.loads(f.read_text()))] == []


def test_a_misspelt_key_is_not():
    assert not VALIDATOR.is_valid({"format": 1, "name": "x", "tensors": {"a": {"shape": ["C"], "dtyp": "f32"}}})
