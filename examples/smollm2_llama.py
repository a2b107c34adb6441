"""Runs SmolLM2-Instruct in llama.cpp, with every op of every layer on the generated kernels.

The model is converted to GGUF and quantised. Its perplexity on real text is then compared with
that on llama.cpp's CPU backend, and it answers a question.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import ml_dtypes  # noqa: F401  (lets safetensors read bf16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from kernelgen.build.cache import cached

TEXT = " ".join((topics["objects"] + topics["types"]).split())  # From the Python language reference.
PROMPT = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
DEVICES = {"CPU": ("--device", "none"), "kernelgen": ("--device", "HTP0", "-ngl", "99")}

# Over two NPUs: the host's list of devices, and the options.
SPLITS = {
    "row": ("HTP0[0-1]", DEVICES["kernelgen"]),
    "tensor": ("HTP0:0,HTP1:0", ("--device", "HTP0:0,HTP1:0", "-ngl", "99", "--split-mode", "tensor")),
}


def llama(tool: str, *arguments: object, **settings: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "kernelgen", "llama", tool, *map(str, arguments)]
    environment = os.environ | settings
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise SystemExit(f"{tool} failed:\n{done.stderr[-3000:]}")
    return done


def convert(model: str, folder: Path) -> None:
    config, tokenizer = (
        json.loads(Path(hf_hub_download(model, f"{name}.json")).read_text()) for name in ("config", "tokenizer")
    )
    out = gguf.GGUFWriter(folder / "f16.gguf", "llama")
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weights in load_file(hf_hub_download(model, "model.safetensors")).items():
        if re.search("[qk]_proj", name):  # ggml turns neighbours, where the original turns a head's two halves.
            weights = weights.reshape(-1, 2, half_head, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        out.add_tensor(
            str(names.get_name(name, [".weight"])), weights.astype(np.float16 if weights.ndim > 1 else np.float32)
        )
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    (folder / "text.txt").write_text(TEXT)
    for format_name in ("Q4_0", "Q8_0"):
        llama("llama-quantize", folder / "f16.gguf", folder / f"{format_name}.gguf", format_name)


def ops_on_the_cpu(log: str) -> set[str]:
    """From the scheduler's log. The token embedding is llama.cpp's input, and stays on the CPU."""
    nodes = re.findall(r"node #\s*\d+ \(\s*(\w+)\):\s*(.+?) \([^)]*\) \[\s*(\w+)", log)
    if not any(device.startswith("HTP") for _, _, device in nodes):
        raise SystemExit("the scheduler's log shows no op on the NPU")
    return {f"{op} {name}" for op, name, device in nodes if not device.startswith("HTP") and name != "embd"}


def check(folder: Path, format_name: str, tokens: int, splits: list[str]) -> bool:
    model = ("-m", folder / f"{format_name}.gguf", "-fa", "on", "--no-warmup", "-c", tokens)

    def perplexity_on(device: tuple[str, ...], **settings: str) -> float:
        text = ("-b", tokens, "-f", folder / "text.txt", "--chunks", 1)
        done = llama("llama-perplexity", *model, *device, *text, **settings)
        return float(re.findall(r"PPL = ([\d.]+)", done.stdout + done.stderr)[-1])

    perplexity = {name: perplexity_on(device) for name, device in DEVICES.items()}
    question = ("-v", "-no-cnv", "--no-display-prompt", "--temp", 0, "-n", 8, "-p", PROMPT)
    answer = llama("llama-completion", *model, *DEVICES["kernelgen"], *question)
    change, strays = perplexity["kernelgen"] / perplexity["CPU"] - 1, ops_on_the_cpu(answer.stderr)
    print(f"{format_name}: perplexity {perplexity['kernelgen']:.3f}, CPU {perplexity['CPU']:.3f} ({change:+.2%})")
    print(f"  ops left on the CPU: {', '.join(sorted(strays)) or 'none'}\n  answer: {answer.stdout.strip()}")
    changes = [change]
    for split in splits:
        on_two = perplexity_on(SPLITS[split][1], GGML_HEXAGON_DEVICES=SPLITS[split][0])
        changes.append(on_two / perplexity["kernelgen"] - 1)
        print(f"  {split} split over two devices: perplexity {on_two:.3f} ({changes[-1]:+.2%})")
    return max(map(abs, changes)) <= 0.01 and not strays and "Paris" in answer.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="135M", choices=["135M", "360M"])
    parser.add_argument("--tokens", type=int, default=512)
    parser.add_argument("--formats", nargs="+", default=["Q4_0", "Q8_0"], choices=["Q4_0", "Q8_0"])
    parser.add_argument("--splits", nargs="+", default=[], choices=SPLITS, help="also run over two devices")
    args = parser.parse_args()
    os.environ["GGML_SCHED_DEBUG"] = "2"
    folder = cached(
        "models",
        f"smollm2-{args.size.lower()}-instruct",
        partial(convert, f"HuggingFaceTB/SmolLM2-{args.size}-Instruct"),
    )
    results = [check(folder, format_name, args.tokens, args.splits) for format_name in args.formats]
    print("passed" if all(results) else "FAILED")
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
