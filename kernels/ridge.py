"""The guided filter's local linear model, for the CPU and for CUDA alike.

A window's statistics form a table with a column for each channel, the guide's first. Row 0 holds their means.
Row ``1 + i`` holds the means of their products with the guide's channel i, from column i on.
"""

from typing import Any

import numpy as np

from mfif.kernels.jit import formula


@formula
def fit(table: Any, guides: int, columns: int, eps: float) -> None:
    """Solve a window's ridge regression in place, by an LDL factorisation of the guide's covariance.

    The column of each of the image's channels then holds its offset, and its slope along each guide channel.
    """
    for i in range(guides):
        row = (1 + i) * columns
        # A variance below the rounding error of its terms is noise, and must not be divided by.
        noise = table[row + i] * np.float32(1e-7)
        for j in range(i, columns):
            value = table[row + j] - table[i] * table[j]
            for k in range(i):
                above = (1 + k) * columns
                value -= table[above + i] * table[above + k] * table[above + j]
            table[row + j] = value
        table[row + i] = np.float32(1) / (max(table[row + i], noise) + eps)
    for j in range(guides, columns):
        for i in range(guides - 1, -1, -1):
            row = (1 + i) * columns
            slope = table[row + j]
            for k in range(i + 1, guides):
                slope -= table[row + k] * table[(1 + k) * columns + j]
            slope *= table[row + i]
            table[row + j] = slope
            table[j] -= slope * table[i]
