from collections.abc import Callable

import numpy as np

from kernelgen.dtypes import Array


def four_axes(x: Array) -> Array:
    return x.reshape((1,) * (4 - x.ndim) + x.shape)


def alibi_slopes(heads: int, max_bias: float) -> Array:
    if max_bias <= 0:
        return np.ones(heads)
    n, h = 2 ** int(np.log2(heads)), np.arange(heads)
    slopes: Array = np.where(h < n, 2.0 ** (-max_bias / n * (h + 1)), 2.0 ** (-max_bias / 2 / n * (2 * (h - n) + 1)))
    return slopes


def flash_attn_ext(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    *,
    sinks: Array | None = None,
    scale: float = 1,
    max_bias: float = 0,
    logit_softcap: float = 0,
    fp16_scores: bool = False,
    adjust: Callable[[dict[str, Array]], Array] | None = None,
) -> Array:
    """With `fp16_scores`, Q and the scores are rounded as a matrix unit in fp16 must round them."""
    q, k, v = four_axes(q), four_axes(k), four_axes(v)
    (batches, heads, rows, _), keys = q.shape, k.shape[2]
    slopes = alibi_slopes(heads, max_bias) if heads else np.ones(0)
    out = np.zeros((batches, rows, heads, v.shape[3]))
    for b, h in np.ndindex(batches, heads):
        kv = b // (batches // k.shape[0]), h // (heads // k.shape[1])
        bias = np.zeros((rows, keys))
        if mask is not None:
            planes = four_axes(mask)
            bias = planes[b % planes.shape[0], h % planes.shape[1], :rows, :keys]
        seen = (bias != -np.inf).any(axis=0)
        queries = q[b, h] * scale
        scores = (_to_fp16(queries) if fp16_scores else queries) @ k[kv][seen].T
        scores = _to_fp16(scores) if fp16_scores else scores
        if logit_softcap:
            scores = logit_softcap * np.tanh(scores / logit_softcap)
        if adjust:
            places = {
                "row": np.arange(rows)[:, None],
                "col": np.flatnonzero(seen),
                "head": h,
                "rows": rows,
                "cols": keys,
            }
            scores = adjust({"score": scores} | {name: np.asarray(x, np.float64) for name, x in places.items()})
        scores = np.where(bias[:, seen] == -np.inf, -np.inf, scores + slopes[h] * bias[:, seen])
        sink = -np.inf if sinks is None else float(sinks.reshape(-1)[h])
        top = scores.max(axis=1, keepdims=True, initial=max(sink, -1e300))
        weights = np.exp(scores - top)
        total = weights.sum(axis=1, keepdims=True) + np.exp(sink - top)
        out[b, :, h] = weights @ v[kv][seen] / np.where(total == 0, 1, total)
    return out


def _to_fp16(x: Array) -> Array:
    return x.astype(np.float16).astype(np.float64)
