"""The plan of a formula that replaces attention's score."""

from kernelgen.plan.graph import Graph, Level
from kernelgen.plan.passes import Loop, plan_passes
from kernelgen.plan.stream import scalar_leaves
from kernelgen.spec.model import Spec


def plan_hook(spec: Spec) -> Loop:
    leaves = {name: (Level.ELEMENT, name) for name in ("score", "row", "col", "head")} | scalar_leaves(spec)
    leaves |= {"rows": (Level.PANEL, "splat_f32((float)job->T)"), "cols": (Level.PANEL, "splat_f32((float)job->S)")}
    graph = Graph(spec.formula, {name: level for name, (level, _) in leaves.items()}, "cols")
    passes, _ = plan_passes(graph, {name: code for name, (_, code) in leaves.items()})
    return passes[0].loop
