import numpy as np


def reference(a, scale):
    """Tensors come in order, as float64 arrays, and scalars by name."""
    return scale * np.diff(a, axis=-1)
