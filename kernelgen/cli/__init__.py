"""The `kernelgen` command."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from kernelgen.api import LIBRARIES
from kernelgen.bench.models import WHOLE_MODELS
from kernelgen.cli import benchmarking, building, describing, explaining, probing, running, scaffold, tuning
from kernelgen.errors import Error
from kernelgen.run.group import MAX_DEVICES
from kernelgen.run.images import BACKENDS, DEVICE
from kernelgen.run.link import HMX_KINDS
from kernelgen.target.arch import ARCHS

_OPTIONS: dict[str, dict[str, object]] = {
    "--arch": {"default": "v79", "help": f"one of {', '.join(ARCHS)} (default: v79)"},
    "--specs": {"type": Path, "metavar": "DIR", "help": "a folder of your own specs"},
    "--on": {"default": "emu", "choices": BACKENDS, "help": "how to run the kernels (default: emu)"},
    "--device": {"metavar": "NAME", "help": "with --on device: adb, adb:SERIAL or ssh:HOST (default: adb)"},
    "--hmx": {"default": "full", "choices": HMX_KINDS, "help": "emulate a chip whose HMX has only integers, or none"},
    "--vtcm": {"metavar": "SIZE", "help": "a chip with less VTCM, such as 4M"},
    "--timing": {"type": Path, "metavar": "FILE", "help": "the cycle model's parameters, as probe writes them"},
    "--json": {"action": "store_true", "help": "print JSON"},
    "--cases": {"default": "", "metavar": "TEXT", "help": "only the cases whose name contains this"},
    "--ops": {"default": "", "metavar": "A,B", "help": "only these ops"},
    "--model": {"type": Path, "metavar": "FILE", "help": "only the weight types of this GGUF file"},
    "--compensate-mla": {"action": "store_true", "help": "compensated attention at the head sizes of MLA"},
    "--ggml": {"type": Path, "metavar": "PATH", "help": "with our ggml backend, built against this source"},
    "--report": {"type": Path, "metavar": "FILE", "help": "write what each batch ran and took, as JSON"},
    "--devices": {"type": int, "default": 1, "choices": range(1, MAX_DEVICES + 1), "help": "NPUs that share each op"},
    "ops": {"nargs": "*", "metavar": "OP", "help": "the ops (default: all)"},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernelgen", description="Kernels for Qualcomm's Hexagon NPU, from short specs."
    )
    parser.add_argument("--version", action="version", version=f"kernelgen {describing.version()}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, function: Callable[[argparse.Namespace], int], *shared: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=function.__doc__, description=function.__doc__, allow_abbrev=False)
        command.set_defaults(function=function)
        for option in shared:
            command.add_argument(option, **_OPTIONS[option])  # type: ignore[arg-type]
        return command

    def add_places(command: argparse.ArgumentParser, default: str, *others: str) -> None:
        command.add_argument("--arch", help=f"one of {', '.join(ARCHS)} (default: v79, or the device's)")
        command.add_argument("--on", default=default, choices=(default, *others), help="where the kernels run")
        command.add_argument("--device", **_OPTIONS["--device"])  # type: ignore[arg-type]

    lesser = ("--hmx", "--vtcm")
    library = ("--arch", "--specs", "--ops", "--model", "--compensate-mla")
    command = add("build", building.build, *library, "--ggml")
    command.add_argument(
        "--out", type=Path, default=Path("build"), metavar="DIR", help="where the library goes (default: build)"
    )
    command.add_argument("--toolchain", default="llvm", choices=("llvm", "sdk"), help="sdk needs HEXAGON_SDK_ROOT")

    command = add("generate", building.generate_c, *library)
    command.add_argument("--out", type=Path, metavar="DIR", help="where the C goes (default: generated/ARCH)")
    command.add_argument("--check", action="store_true", help="write nothing; print the diff and fail if it is stale")

    command = add("verify", running.verify_ops, "ops", "--specs", "--json", "--cases", "--devices", *lesser)
    add_places(command, "emu", "sim", DEVICE)
    command.add_argument("--gdb", action="store_true", help="stop in gdb at the first fault, on emu")

    command = add("bench", benchmarking.bench, "ops", "--specs", "--json", "--cases", "--devices", "--timing", *lesser)
    add_places(command, "sim", DEVICE)
    command.add_argument("--model", metavar="FILE", help=f"a whole model: a GGUF file, or {', '.join(WHOLE_MODELS)}")
    command.add_argument("--prompt", type=int, metavar="N", help="its prefill's tokens, or 0 for none (default: 512)")
    command.add_argument("--context", type=int, metavar="N", help="its decode's keys, or 0 for none (default: 256)")
    command.add_argument("--tokens", type=int, metavar="N", help="the tokens of its decode step (default: 1)")
    command.add_argument("--other-speeds", action="store_true", help="its ratios with each unit at another speed")
    command.add_argument("--host", choices=LIBRARIES, help="whose backend plans it for our kernels (default: ours)")
    command.add_argument("--csv", action="store_true", help="print CSV")
    command.add_argument("--chart", type=Path, metavar="FILE", help="draw the cases, or a model's layer, as SVG")
    command.add_argument("--against", choices=("llama.cpp",), help="also run llama.cpp's own kernels")
    command.add_argument("--profile", action="store_true", help="list each case's hot loops")
    command.add_argument("--quick", action="store_true", help="leave out the ratios at other speeds of the units")
    command.add_argument(
        "--trace",
        type=Path,
        nargs="?",
        const=Path("traces"),
        metavar="DIR",
        help="write Perfetto timelines (default: traces)",
    )

    add("tune", tuning.tune_ops, "ops", "--arch", "--specs", "--json", "--timing")

    command = add("probe", probing.probe_chip, "--timing")
    add_places(command, DEVICE, "sim")
    command.add_argument(
        "--out", type=Path, default=Path(), metavar="DIR", help="where the two files go (default: here)"
    )

    add("list", describing.list_ops, "--specs", "--json")

    command = add("explain", explaining.explain_op, "--arch", "--specs", "--json")
    command.add_argument("op", metavar="OP")
    command.add_argument("settings", nargs="*", metavar="SYMBOL=VALUE", help="a size, a scalar, or a tensor's dtype")
    command.add_argument("--vtcm", metavar="SIZE", help="the VTCM that is granted, such as 2M")

    command = add("new", scaffold.new_spec)
    command.add_argument("name", metavar="NAME")
    command.add_argument("--specs", type=Path, required=True, metavar="DIR", help="the folder that it goes in")
    command.add_argument(
        "--schedule",
        default="map",
        choices=("map", "rows", "matmul", "sweep"),
        help="elementwise, with reductions, with products, or your own C",
    )

    command = add("llama", running.run_llama, "--arch", "--on", "--specs", "--compensate-mla", "--report", *lesser)
    command.add_argument("--host", default="llama.cpp", choices=LIBRARIES, help="whose backend: HTP0, or our NPU0")
    command.add_argument("--llama-cpp", type=Path, metavar="PATH", help="a checkout (default: the pinned source)")
    command.add_argument("--library", default="kernelgen", choices=LIBRARIES, help="whose kernels run")
    command.add_argument("tool", metavar="TOOL", help="such as test-backend-ops or llama-perplexity")
    command.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARG", help="passed to the tool")

    command = add("exec", running.run_program, "--arch", "--on", "--specs", "--ops", "--ggml", "--report", *lesser)
    command.add_argument(
        "program", metavar="PROGRAM", help="one that loads ggml backends, or links the loopback driver"
    )
    command.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARG", help="passed to the program")

    command = add("path", describing.print_path)
    command.add_argument(
        "place", choices=describing.PLACES, help="CMake files, JSON Schema, stand-in SDK or its driver"
    )

    command = add("abi", describing.compare_abi)
    command.add_argument("checkout", type=Path, metavar="PATH", help="a llama.cpp checkout")
    command.add_argument("--write", action="store_true", help="replace kernelgen's table with the checkout's")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        status: int = arguments.function(arguments)
        sys.stdout.flush()
    except Error as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"{error.filename or 'kernelgen'}: {error.strerror}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
