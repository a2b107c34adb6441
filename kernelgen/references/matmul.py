import numpy as np

from kernelgen.dtypes import Array
from kernelgen.references.attention import four_axes


def mul_mat(w: Array, x: Array) -> Array:
    w, x = four_axes(w), four_axes(x)
    for axis in (0, 1):
        w = np.repeat(w, x.shape[axis] // w.shape[axis], axis)
    return x @ w.swapaxes(-1, -2)


def mul_mat_id(w: Array, x: Array, ids: Array) -> Array:
    out = np.zeros((*ids.shape, w.shape[1]))
    for expert in np.unique(ids[ids >= 0]):
        token, slot = np.nonzero(ids == expert)
        out[token, slot] = x[token, slot % x.shape[1]] @ w[expert].T
    return out
