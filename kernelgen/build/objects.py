"""Compiles each file of a tree once, however many libraries it ends up in."""

import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from kernelgen.build.cache import cached, digest
from kernelgen.render import SUPPORT_FOLDERS
from kernelgen.render.tree import SourceTree

INCLUDES = tuple(f"-I{folder}" for folder in SUPPORT_FOLDERS)
WARNINGS = ("-std=gnu11", "-Wall", "-Wextra")

T = TypeVar("T")
U = TypeVar("U")


def in_parallel(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))


def on_disk(tree: SourceTree) -> Path:
    return cached("sources", digest(tree.files), tree.write)


def compile_each(
    tree: SourceTree, names: Iterable[str], key: str, compile_one: Callable[[Path, str, Path], object]
) -> list[Path]:
    """`compile_one(root, name, folder)` fills the folder. Returns the folders."""
    root, headers = on_disk(tree), {Path(name).name: text for name, text in tree.files.items() if name.endswith(".h")}

    def one(name: str) -> Path:
        texts = [tree.files[name]]
        for text in texts:
            included = (headers.get(header, "") for header in re.findall(r'#\s*include\s*["<](.+?)[">]', text))
            texts += [header for header in dict.fromkeys(included) if header not in texts]
        return cached("objects", digest(key, name, texts), lambda out: compile_one(root, name, out))

    order = list(names)
    largest_first = sorted(order, key=lambda name: -len(tree.files[name]))
    folders = dict(zip(largest_first, in_parallel(one, largest_first), strict=True))
    return [folders[name] for name in order]
