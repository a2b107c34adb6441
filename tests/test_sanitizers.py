"""Runs other tests again, with the emulator and the library built for a sanitizer."""

import os
import subprocess
import sys

import pytest
from harness import ROOT

_OTHER_BUILDS = "seeded or elementary or v73 or v75 or v81 or sim or first_attempt"
_LONG = "hardships or few_threads or longest_row or model_shape or examples_are_short or indices_are_exact"
_EVERY_OP = ["tests/ops", "tests/runtime", "-k", f"not ({_OTHER_BUILDS} or {_LONG})"]
SELECTIONS = {
    "address,undefined": ["tests/ops/test_real_inputs.py", "tests/runtime", "-k", "not fuzzed"],
    "thread": ["tests/ops/test_attention.py", "tests/runtime", "-k", "(bit_for_bit or runtime) and not fuzzed"],
}


@pytest.mark.first
@pytest.mark.parametrize(
    ("sanitizer", "selection"),
    [
        *(pytest.param(name, selection, marks=pytest.mark.slow, id=name) for name, selection in SELECTIONS.items()),
        pytest.param("address,undefined", _EVERY_OP, marks=pytest.mark.long, id="every op"),
    ],
)
def test_clean_under(sanitizer, selection):
    environment = os.environ | {"KERNELGEN_SANITIZE": sanitizer, "TSAN_OPTIONS": "halt_on_error=1"}
    command = [sys.executable, "-m", "pytest", "-q", "-x", *selection]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
