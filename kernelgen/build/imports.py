"""Checks that the device's loader can load a library."""

import re
from collections.abc import Collection
from pathlib import Path

from kernelgen.build.elf import read_symbols
from kernelgen.errors import BuildError

ENTRY_POINT = "htp_iface_skel_handle_invoke"
PROVIDED = Path(__file__).with_name("loader_symbols.txt")


def check_symbols(library: Path, hoped_for: Collection[str] = ()) -> None:
    provided = set(re.sub("#.*", "", PROVIDED.read_text()).split()).union(hoped_for)
    symbols = read_symbols(library, dynamic=True)
    if not any(symbol.defined and symbol.name == ENTRY_POINT for symbol in symbols):
        raise BuildError(f"the library does not export {ENTRY_POINT}")
    missing = sorted(symbol.name for symbol in symbols if not symbol.defined and symbol.name not in provided)
    if missing:
        raise BuildError(f"the library needs {', '.join(missing)}, which the device's loader is not known to provide")
