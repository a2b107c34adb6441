"""The options that say which chip is meant."""

from argparse import Namespace
from dataclasses import replace

from kernelgen.byte_counts import parse_bytes, show_bytes
from kernelgen.errors import UsageError
from kernelgen.run.images import Target, find_target
from kernelgen.run.link import Image
from kernelgen.target.timing.file import with_timing
from kernelgen.terminal import progress


def chosen_target(args: Namespace) -> Target:
    with progress("Connecting"):
        target = find_target(args.arch, args.on, vars(args).get("device"), vars(args).get("devices", 1))
    return replace(target, arch=with_timing(target.arch, vars(args).get("timing")))


def as_chosen(args: Namespace, image: Image) -> Image:
    """With --hmx and --vtcm."""
    vtcm, most = args.vtcm and parse_bytes(args.vtcm), image.arch.vtcm_bytes
    if args.vtcm is not None and not (vtcm and vtcm <= most):
        raise UsageError(f"--vtcm must be a size up to {show_bytes(most)}, such as 4M, and not {args.vtcm!r}")
    return image.on_lesser_chip(args.hmx, vtcm)
