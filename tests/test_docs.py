import re

import pytest
from harness import ROOT, kernelgen

from kernelgen.spec.load import load_specs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def test_the_python_examples_run():
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    assert names["turned"].shape == (5, 1, 64)


@pytest.mark.parametrize("on", ["emu", "sim"])
def test_the_spec_examples_verify(tmp_path, on):
    for number, text in enumerate(blocks("specs.md", "toml")):
        (tmp_path / f"{number}.toml").write_text(text)
    done = kernelgen("verify", "centred_norm", "decay_attention", "--specs", tmp_path, "--on", on)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("schedule", ["map", "rows", "sweep"])
def test_a_new_op_verifies_and_is_never_overwritten(tmp_path, schedule):
    new = ("new", "mine", "--specs", tmp_path / "my öps", "--schedule", schedule)
    assert [kernelgen(*new).returncode for _ in range(2)] == [0, 2]
    assert kernelgen("verify", "mine", "--specs", tmp_path / "my öps").returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
