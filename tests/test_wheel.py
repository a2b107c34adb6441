import os
import subprocess
import sys
import sysconfig

import pytest
from harness import ROOT


@pytest.mark.slow
def test_the_installed_wheel_builds_from_any_folder_and_stays_unchanged(tmp_path):
    """The dependencies are borrowed from this environment, since the compiler alone is 400 MB."""
    site, work = tmp_path / "site", tmp_path / "some folder"
    work.mkdir()
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, ROOT], check=True)
    installed = sorted(site.rglob("*"))
    environment = os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{sysconfig.get_path('purelib')}"}

    def python(*arguments):
        return subprocess.run(
            [sys.executable, "-S", "-B", *arguments], cwd=work, env=environment, capture_output=True, text=True
        )

    assert python("-c", "import kernelgen.locations as l; print(l.TEMPLATES)").stdout.startswith(str(site))
    done = python("-m", "kernelgen", "build", "--arch", "v79", "--ops", "add,mul_mat")
    assert done.returncode == 0, done.stderr
    assert (work / "build/libggml-htp-v79.so").exists()
    assert sorted(site.rglob("*")) == installed
