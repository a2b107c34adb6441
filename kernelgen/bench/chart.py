"""Each case's share of its roofline, as SVG."""

from collections.abc import Sequence
from html import escape

from kernelgen.bench import Outcome

LEFT, WIDTH, TOP, ROW = 230, 520, 50, 40
OURS, THEIRS = "#1f6fd0", "#d9730d"


def _dot(outcome: Outcome, cycles: int, y: float, colour: str) -> str:
    x = LEFT + WIDTH * min(outcome.roofline / cycles, 1)
    title = escape(f"{outcome.case.op}, {outcome.case.name}")
    return f'<circle cx="{x:.1f}" cy="{y}" r="4" fill="{colour}" fill-opacity="0.55"><title>{title}</title></circle>'


def roofline_chart(outcomes: Sequence[Outcome]) -> str:
    groups = list(dict.fromkeys(outcome.case.group for outcome in outcomes))
    bottom = TOP + ROW * len(groups)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + WIDTH + 30} {bottom + 30}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="28">Modelled speed, as a share of the roofline: '
        f'<tspan fill="{OURS}">kernelgen</tspan> and <tspan fill="{THEIRS}">llama.cpp</tspan></text>',
    ]
    for percent in range(0, 101, 20):
        x = LEFT + WIDTH * percent // 100
        parts.append(f'<path d="M{x} {TOP}V{bottom}" stroke="#ccc"/>')
        parts.append(f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{percent}%</text>')
    for i, group in enumerate(groups):
        y = TOP + ROW * i + ROW // 2
        parts.append(f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{escape(group)}</text>')
        for outcome in (outcome for outcome in outcomes if outcome.case.group == group):
            parts.append(_dot(outcome, outcome.ours["cycles"], y - 6, OURS))
            parts += [_dot(outcome, outcome.theirs["cycles"], y + 6, THEIRS)] if outcome.theirs else []
    return "\n".join([*parts, "</svg>", ""])
