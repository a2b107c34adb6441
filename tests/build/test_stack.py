import re

import pytest
from harness import ROOT, kernelgen

from kernelgen.build.assembly.stack import STACK_BYTES
from kernelgen.build.hexagon import hexagon_library
from kernelgen.errors import BuildError
from kernelgen.render import generate
from kernelgen.render.tree import SourceTree
from kernelgen.target.arch import ARCHS

V79 = ARCHS["v79"]
MAIN = """#include "op.h"
void use(volatile void *);
__attribute__((noinline)) void use(volatile void *p) { *(volatile char *)p = 0; }
%s
status dispatch(const struct op *op) { return op_own(op); }
"""
THROUGH_A_POINTER = """
static void work(void *job, struct worker *worker) { char inner[%d * 1024]; use(inner), use(job), use(worker); }
NEVER_INLINE status op_own(const struct op *op) {
    char outer[124 * 1024];
    pool_run(op->pool, 1, work, outer);
    return op->opcode;
}
"""


def build(code):
    return hexagon_library(SourceTree(generate([], V79).files | {"main.c": MAIN % code}), V79)


def test_frames_add_up_through_a_pointer():
    assert build(THROUGH_A_POINTER % 40).file.exists()
    with pytest.raises(BuildError, match=r"own: may need (19|20)\d KiB of stack, .* op_own, pool_run, work"):
        build(THROUGH_A_POINTER % 60)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("char a[op->opcode]; use(a); return a[1];", "op_own has an array of variable length"),
        ("struct op a = *op; return a.opcode-- ? op_own(&a) * op_own(&a) + a.opcode : 1;", "op_own calls itself"),
    ],
)
def test_a_stack_without_a_bound_is_refused(body, cause):
    with pytest.raises(BuildError, match=cause):
        build(f"NEVER_INLINE status op_own(const struct op *op) {{ {body} }}")


def test_build_refuses_a_users_op_that_overruns_the_stack(tmp_path):
    assert kernelgen("new", "deep", "--specs", tmp_path, "--schedule", "sweep").returncode == 0
    template = tmp_path / "deep.c.j2"
    hog = r"\g<0>    volatile char big[192 * 1024];\n    big[side] = 0, (void)big[0];\n"
    template.write_text(re.sub(r"static void compute\(.*\n", hog, template.read_text()))
    done = kernelgen("build", "--specs", tmp_path, "--ops", "deep", "--out", tmp_path)
    assert done.returncode
    assert "deep: may need" in done.stderr
    assert not list(tmp_path.glob("*.so"))


def test_the_check_knows_the_size_of_a_threads_stack():
    assert f"STACK_BYTES = {STACK_BYTES // 1024} * 1024" in (ROOT / "templates/runtime/threads.h").read_text()
