"""Each table of figures in the docs is worked out from docs/figures/. UPDATE_FIGURES=1 rewrites them."""

import csv
import json
import os
import re
from statistics import geometric_mean

import pytest
from harness import ROOT

STEPS = [("prefill", "48"), ("prefill", "512"), ("decode", "256"), ("decode", "4096")]
HEADLINES = {
    "Attention: prefill, and decode at 4k and 32k keys": ["attention, prefill", "attention, decode"],
    "Attention on Pythia's and SmolLM2's own tensors": ["attention, real tensors"],
    "Q4_0 matmul: prefill, and decode": ["quantised matmul, prefill", "quantised matmul, decode"],
    "Elementwise ops, norms, softmax and RoPE": ["elementwise, norms, softmax, RoPE"],
    "The other ops": ["other ops"],
}


def records(name):
    with (ROOT / f"docs/figures/{name}.csv").open() as file:
        return list(csv.DictReader(file))


def grouped(rows, *columns):
    groups = {}
    for row in rows:
        groups.setdefault(tuple(row[column] for column in columns), []).append(row)
    return groups


def ratios(rows):
    return [float(row["ratio"]) for row in rows if row["ratio"]]


def of_roofline(row):
    return float(row["roofline_cycles"]) / float(row["kernelgen cycles"])


def by_step(cell, archs=("v73", "v75", "v79", "v81"), host="kernelgen", title="Model"):
    yield [title, "Prefill of 48", "Prefill of 512", "Decode at 256 keys", "Decode at 4,096 keys"]
    for (arch, model, own), rows in grouped(records("models"), "arch", "model", "host").items():
        steps = grouped(rows, "work", "keys")
        if arch in archs and own == host:
            yield [model + f", {arch}" * (len(archs) > 1), *(cell(steps[step][0]) for step in STEPS)]


def ratio(row):
    return f"{float(row['ratio']):.2f}"


def several_tokens():
    yield ["At 256 keys", "2 tokens", "4 tokens", "8 tokens"]
    for (model,), rows in grouped(records("tokens"), "model").items():
        one, *more = (int(row["kernelgen cycles"]) for row in rows)
        yield [model, *(f"{cycles / one:.2f}" for cycles in more)]


def speeds(row):
    ours, theirs = (float(row[f"{side} tokens_per_second"]) for side in ("kernelgen", "llama.cpp"))
    digits = 0 if theirs > 1000 else 1
    return f"{ours:,.{digits}f} / {theirs:,.{digits}f} = **{float(row['ratio']):.2f}**, {of_roofline(row):.0%}"


def op_headlines():
    groups = grouped(records("ops"), "group")
    yield ["Single ops", "Ratio"]
    for title, names in HEADLINES.items():
        yield [title, ", ".join(f"{geometric_mean(ratios(groups[name,])):.2f}" for name in names)]


def op_groups():
    yield ["Work", "Cases", "Of roofline", "Ratio", "Worst"]
    for (name,), rows in grouped(records("ops"), "group").items():
        share = geometric_mean(map(of_roofline, rows))
        yield [name, len(rows), f"{share:.0%}", f"{geometric_mean(ratios(rows)):.2f}", f"{min(ratios(rows)):.2f}"]


def slower_cases():
    yield ["Op", "Case", "Ratio"]
    for row in (row for row in records("ops") if min(ratios([row]), default=1) < 0.98):
        yield [f"`{row['op']}`", row["case"], f"{float(row['ratio']):.2f}"]


def other_speeds(name, title, label):
    rows = records(name)
    columns = [column for column in rows[0] if column.startswith("ratios_at_other_speeds")]
    yield [*title, "Ratio", *(column.split(" ", 1)[1] for column in columns)]
    for row in rows:
        yield [*label(row), *(f"{float(row[column]):.2f}" for column in ("ratio", *columns))]


def on_groups():
    yield ["Op", "Case", "On two", "On four"]
    for (op, case), rows in grouped(records("groups"), "op", "case").items():
        yield [f"`{op}`", case, *(f"{float(row['speedup']):.2f}, by {row['kernelgen binds']}" for row in rows)]


def in_integers():
    yield ["Llama 3.2 1B", "Gain"]
    usual = grouped(records("models"), "arch", "host", "model", "work", "keys")
    for row in records("in_fp16"):
        (own,) = usual[row["arch"], "kernelgen", row["model"], "prefill", "512"]
        yield [f"{row['arch']}, against fp16", f"{int(row['kernelgen cycles']) / int(own['kernelgen cycles']):.2f}"]
    with_integers, on_hvx = (int(row["kernelgen cycles"]) for row in records("without_fp16"))
    yield ["v73 with 4 MiB and no fp16 HMX, against HVX", f"{on_hvx / with_integers:.2f}"]


TABLES = {
    "README.md": [lambda: by_step(ratio, ["v79"]), op_headlines],
    "docs/performance.md": [
        lambda: by_step(speeds),
        lambda: by_step(ratio, ["v79"], "llama.cpp", "Through the drop-in"),
        several_tokens,
        in_integers,
        op_groups,
        slower_cases,
        lambda: other_speeds("model_speeds", ["Prefill of 512"], lambda row: [row["model"]]),
        lambda: other_speeds("speeds", ["Op", "Case"], lambda row: [f"`{row['op']}`", row["case"]]),
        on_groups,
    ],
}


@pytest.mark.parametrize("page", TABLES)
def test_the_figures_are_those_of_their_source(page):
    text = updated = (ROOT / page).read_text()
    for header, *rows in (table() for table in TABLES[page]):
        first, *lines = ("| " + " | ".join(map(str, row)) + " |\n" for row in (header, *rows))
        (old,) = re.findall(rf"^{re.escape(first)}(?:\|.*\n)*", text, re.M)
        updated = updated.replace(old, "".join([first, "|---" * len(header) + "|\n", *lines]))
    if os.environ.get("UPDATE_FIGURES"):
        (ROOT / page).write_text(text := updated)
    assert text == updated


def test_the_source_is_of_todays_kernels():
    """tests/bench/test_counts.py holds the kernels to these counts."""
    counts = json.loads((ROOT / "tests/bench/counts.json").read_text())
    listed = {f"{row['op']}: {row['case']}": int(row["kernelgen cycles"]) for row in records("ops")}
    shared = counts.keys() & listed.keys()
    assert {name.split(":")[0] for name in shared} == {name.split(":")[0] for name in counts}
    assert [name for name in shared if listed[name] != pytest.approx(counts[name]["cycles"], rel=0.03)] == []
