"""Renders plans into a tree of C files."""

import re
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath

import jinja2
import jinja2.sandbox

from kernelgen.abi import PINNED_COMMIT, pinned_abi
from kernelgen.arch import Arch
from kernelgen.dtypes import DTYPES
from kernelgen.errors import SpecError
from kernelgen.locations import TEMPLATES
from kernelgen.plan.c import c_comment, c_float
from kernelgen.plan.fits import fits
from kernelgen.plan.formats import FORMATS, grid_bits
from kernelgen.plan.job import Plan, plan
from kernelgen.render.tree import MARK, SourceTree
from kernelgen.render.wrap import wrap
from kernelgen.spec.model import Spec
from kernelgen.spec.options import as_tuned

SUPPORT_FOLDERS = ("runtime", "hvx", "hmx")


def generate(specs: Sequence[Spec], arch: Arch) -> SourceTree:
    kernels = {kernel.name: kernel for kernel in (spec.alias_of or spec for spec in specs)}
    plans = [plan(as_tuned(spec, arch.name)) for spec in kernels.values()]
    return render(plans, arch)


@cache
def _environment(kind: type[jinja2.Environment] = jinja2.Environment) -> jinja2.Environment:
    environment = kind(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["c_float"] = c_float
    return environment


def _own_template(file: Path, context: dict[str, object]) -> str:
    """A user's template runs in Jinja's sandbox, so that it cannot reach Python."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        return _environment(jinja2.sandbox.SandboxedEnvironment).from_string(text).render(context)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
        raise SpecError(f"{file}:{getattr(error, 'lineno', None) or [1, *lines][-1]}: {error}") from None


def _without_unused(files: dict[str, str]) -> dict[str, str]:
    """A support file of C goes with the header of its name. All the headers stay, for a user's own C."""
    needed = [name for name in files if not name.startswith(("hvx/", "hmx/"))]
    for name in needed:
        stems = re.findall(r'#\s*include\s*"(.+?)\.h"', files[name])
        needed += [other for other in files if PurePosixPath(other).stem in stems and other not in needed]
    return {name: text for name, text in files.items() if name in needed or name.endswith(".h")}


def render(plans: Sequence[Plan], arch: Arch) -> SourceTree:
    context = {
        "arch": arch,
        "abi": pinned_abi(),
        "pinned_commit": PINNED_COMMIT,
        "dtypes": DTYPES.values(),
        "fits": fits(),
        "formats": FORMATS.values(),
        "formats_in_use": [f for f in FORMATS.values() if any(f.name in op.tiled_types for op in plans)],
        "grid_bits": grid_bits(),
        "ops": plans,
    }

    def fill(template: str, **more: object) -> str:
        return _environment().get_template(template).render(context | more)

    files = {}
    for folder in SUPPORT_FOLDERS:
        for path in sorted((TEMPLATES / folder).iterdir()):
            name = f"{folder}/{path.name}"
            target = "main.c" if path.name == "main.c.j2" else name.removesuffix(".j2")
            files[target] = f"/* {MARK} from {name}. */\n" + (
                wrap(fill(name)) if path.suffix == ".j2" else path.read_text()
            )
    for op in plans:
        own = op.template if isinstance(op.template, Path) else None
        heading = f"/* {MARK} from {op.origin} and {c_comment(own.name) if own else op.template}, for {arch.name}. */\n"
        body = _own_template(own, context | {"plan": op}) if own else fill(str(op.template), plan=op)
        files[f"ops/{op.name}.c"] = heading + wrap(fill("ops/op.c.j2", plan=op, body=body))
    files = _without_unused(files)
    sources = sorted(name for name in files if PurePosixPath(name).suffix == ".c")
    files["CMakeLists.txt"] = f"# {MARK} from CMakeLists.txt.j2.\n" + fill("CMakeLists.txt.j2", sources=sources)
    return SourceTree(dict(sorted(files.items())))
