import os
import subprocess
import sys
import sysconfig

import pytest
from harness import ROOT

SOURCES = [pytest.param("a wheel from the sdist", marks=pytest.mark.slow), pytest.param("git", marks=pytest.mark.long)]


@pytest.mark.first
@pytest.mark.parametrize("source", SOURCES)
def test_the_installed_package_does_the_main_job_from_any_folder_and_stays_unchanged(tmp_path, source):
    """The wheel brings its own dependencies. The other borrows ours, since the compiler alone is 400 MB."""
    environment, work = tmp_path / "env", tmp_path / "some földer"
    work.mkdir()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (site,) = environment.glob("lib/*/site-packages")
    install = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "-q"]
    if source == "git":
        subprocess.run([*install, "--no-deps", f"git+{ROOT.as_uri()}"], check=True)
        (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    else:
        subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
        subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    installed = sorted(site.rglob("*"))

    def run(program, *arguments):
        settings = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(
            [environment / "bin" / program, *arguments], cwd=work, env=settings, capture_output=True, text=True
        )

    assert run("kernelgen", "path", "cmake").stdout.startswith(str(site))
    for command in (
        "new mine --specs ops --schedule sweep",
        "verify mine add --specs ops",
        "build --arch v79 --specs ops",
    ):
        done = run("kernelgen", *command.split())
        assert done.returncode == 0, done.stderr
    assert (work / "build/libggml-htp-v79.so").exists()
    assert run("kernelgen", "tune", "add").returncode == 2
    assert sorted(site.rglob("*")) == installed
