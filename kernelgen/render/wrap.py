"""Breaks the lines of C that a spec's names and expressions made too long."""

import re
from collections.abc import Iterator

WIDTH = 120
_TOKENS = re.compile(
    r"""(?P<whole>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|/\*.*?(?:\*/|$)|//.*)|[()\[\]{}]|, | (?:&&|\|\||[?:+]) """
)
_LEFT_ALONE = re.compile(r"\s*[#*]|.*\\\n")


def _breaks(line: str, columns: list[int]) -> Iterator[tuple[int, list[int]]]:
    """Each place where the line may end, with the columns of the brackets that are open there."""
    for token in _TOKENS.finditer(line):
        if token[0] in ("(", "[", "{"):
            columns = [*columns, token.end()]
        elif token[0] in (")", "]", "}"):
            columns = columns[:1] + columns[1:-1]
        elif not token["whole"]:
            yield token.end(), columns


def _wrapped(line: str) -> Iterator[str]:
    columns = [len(line) - len(line.lstrip()) + 4]
    while len(line) > WIDTH and not _LEFT_ALONE.match(line):
        useful = [(end, held) for end, held in _breaks(line, columns) if held[-1] + 8 < end <= WIDTH + 1]
        if not useful:
            break
        end, columns = min(useful, key=lambda place: (len(place[1]), -place[0]))
        yield line[:end].rstrip()
        line = " " * columns[-1] + line[end:].lstrip()
    yield line


def wrap(text: str) -> str:
    return "\n".join(part for line in re.split(r"(?<!\\)\n", text) for part in _wrapped(line))
