import os
import re

from harness import kernelgen

from kernelgen.arch import ARCHS
from kernelgen.render import generate
from kernelgen.render.wrap import wrap
from kernelgen.spec.load import load_specs


def test_generation_is_repeatable_in_another_process(tmp_path):
    assert kernelgen("generate", "--out", tmp_path, env=os.environ | {"PYTHONHASHSEED": "1"}).returncode == 0
    assert kernelgen("generate", "--out", tmp_path, "--check", env=os.environ | {"PYTHONHASHSEED": "2"}).returncode == 0


def test_check_prints_the_diff_and_generate_repairs_it(tmp_path):
    kernelgen("generate", "--out", tmp_path)
    main = (tmp_path / "main.c").read_text()
    (tmp_path / "main.c").write_text(main + "int edited;\n")
    (tmp_path / "ops/gone.c").write_text(main)
    (tmp_path / "ops/mine.c").write_text("int mine;\n")
    done = kernelgen("generate", "--out", tmp_path, "--check")
    assert done.returncode == 1
    assert "-int edited;" in done.stdout
    assert "gone.c" in done.stdout
    kernelgen("generate", "--out", tmp_path)
    assert (tmp_path / "main.c").read_text() == main
    assert not (tmp_path / "ops/gone.c").exists()
    assert (tmp_path / "ops/mine.c").exists()


def test_a_users_own_file_is_never_replaced(tmp_path):
    (tmp_path / "main.c").write_text("int main(void) {}\n")
    assert kernelgen("generate", "--out", tmp_path).returncode == 2
    assert [path.name for path in tmp_path.iterdir()] == ["main.c"]


def test_no_kernel_allocates_aborts_or_asks_how_it_is_run():
    for name, text in generate(load_specs(), ARCHS["v79"]).files.items():
        if name.startswith(("ops/", "hvx/", "hmx/")):
            assert not re.search(r"\b(malloc|free|abort|exit|assert)\s*\(|__hexagon__|#\s*if", text), name


def test_a_long_line_is_broken_under_its_bracket_and_never_in_a_string():
    text = '"' + "a, b + " * 12 + '"'
    assert wrap(f"    say({text}, {text});") == f"    say({text},\n        {text});"
