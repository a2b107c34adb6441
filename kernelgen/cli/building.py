"""`build` and `generate`."""

import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from kernelgen.build.backend import BACKEND, backend_library, find_ggml
from kernelgen.build.hexagon import hexagon_library
from kernelgen.build.sdk import build_with_sdk
from kernelgen.byte_counts import show_bytes
from kernelgen.cli.running import run_cases, summary_table
from kernelgen.cli.selection import chosen_specs
from kernelgen.render import generate
from kernelgen.render.backend import generate_both
from kernelgen.render.formatting import formatted
from kernelgen.run.images import Target
from kernelgen.target.arch import find_arch
from kernelgen.terminal import note, progress


def build(args: Namespace) -> int:
    """Render and compile the library, and verify a quick set of cases."""
    arch = find_arch(args.arch)
    specs = chosen_specs(args)
    tree, library = generate(specs, arch), args.out / arch.library
    ggml = args.ggml and find_ggml(args.ggml)
    args.out.mkdir(parents=True, exist_ok=True)
    unfinished = library.with_suffix(f".{os.getpid()}.unfinished")
    try:
        with progress(f"Compiling for {arch.name}"):
            if args.toolchain == "sdk":
                build_with_sdk(tree, arch, unfinished)
            else:
                built = hexagon_library(tree, arch)
                shutil.copyfile(built.file, unfinished)
                for name, way in built.slowed.items():
                    note(f"{name} was compiled again {way}, which is slower, since a qfloat value was lost")
            backend = ggml and backend_library(generate_both(specs, arch), ggml)
        results = run_cases(specs, Target(arch, "emu"), quick=True)
        print(summary_table(results))
        if not all(result.passed for result in results):
            print(f"\n{library} was not written, since a case failed.")
            return 1
        unfinished.replace(library)
        for source, name in ((library, arch.backends_library), (backend, BACKEND)) if backend else ():
            shutil.copyfile(source, unfinished)
            unfinished.replace(args.out / name)
    finally:
        unfinished.unlink(missing_ok=True)
    verified = sum(not (result.inconclusive or result.skipped) for result in results)
    print(f"\nBuilt {library} ({show_bytes(library.stat().st_size)}). {verified} cases verified on the emulator.")
    if backend:
        print(f"Built {args.out / BACKEND}, which loads the same library as {args.out / arch.backends_library}.")
    return 0


def generate_c(args: Namespace) -> int:
    """Write the C, or check that it is up to date."""
    arch = find_arch(args.arch)
    tree, folder = formatted(generate_both(chosen_specs(args), arch)), args.out or Path("generated") / arch.name
    if not args.check:
        for copy in tree.write(folder):
            note(f"kept {copy}, since that file had no checksum to show whether it was edited")
        print(f"Wrote {len(tree.files)} files to {folder}.")
        return 0
    diff = list(tree.diff(folder))
    sys.stdout.writelines(diff)
    print(f"{folder} is stale: run `kernelgen generate`." if diff else f"{folder} is up to date.")
    return 1 if diff else 0
