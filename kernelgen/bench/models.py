"""The layer shapes of the models that the benchmark stands for, from their published configurations."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Model:
    name: str
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    gate: str = "swiglu_split"
    rope_mode: int = 2
    sinks: bool = False
    experts: tuple[int, int] | None = None  # In all, and for each token.


LLAMA_1B = Model("Llama 3.2 1B", 16, 2048, 8192, 32, 8, 64, rope_mode=0)
MODELS = (
    LLAMA_1B,
    Model("Llama 3.2 3B", 28, 3072, 8192, 24, 8, 128, rope_mode=0),
    Model("Qwen3 4B", 36, 2560, 9728, 32, 8, 128),
    Model("Gemma 3 4B", 34, 2560, 10240, 8, 4, 256, gate="geglu_split"),
    Model("gpt-oss-20b", 24, 2880, 2880, 64, 8, 64, gate="swiglu_oai", sinks=True, experts=(32, 4)),
)
