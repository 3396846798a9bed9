"""Winograd's F(2x2, 3x3) and F(4x4, 3x3) in float32, with the matrices of Lavin and Gray."""

import numpy as np

# For each size of tile: the transforms of the input, of the weights and of the output.
_TRANSFORMS = {
    2: (
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        [[1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
        [[1, 1, 1, 0], [0, 1, -1, -1]],
    ),
    4: (
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ],
        [
            [1 / 4, 0, 0],
            [-1 / 6, -1 / 6, -1 / 6],
            [-1 / 6, 1 / 6, -1 / 6],
            [1 / 24, 1 / 12, 1 / 6],
            [1 / 24, -1 / 12, 1 / 6],
            [0, 0, 1],
        ],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
    ),
}


def _transformed(matrix, tiles):
    """The matrix applied to both of the first two axes.

    Kernels write these sums out, so a coefficient of zero does not spread a NaN.
    """
    for _ in range(2):
        rows = [
            sum(np.float32(c) * t for c, t in zip(row, tiles, strict=True) if c) for row in matrix
        ]
        tiles = np.stack(rows, 1)
    return tiles


def convolve(x, weights, tile):
    """`x` is padded, and has the axes (batch, group, channel, row, column).

    `weights` has the axes (group, map, channel, 3, 3).
    """
    of_input, of_weights, of_output = _TRANSFORMS[tile]
    height, width = x.shape[3] - 2, x.shape[4] - 2
    x = np.pad(x, [(0, 0)] * 3 + [(0, -height % tile), (0, -width % tile)])
    tiles = np.lib.stride_tricks.sliding_window_view(x, (tile + 2, tile + 2), (3, 4))
    tiles = _transformed(of_input, np.moveaxis(tiles[:, :, :, ::tile, ::tile], (5, 6), (0, 1)))
    filters = _transformed(of_weights, np.moveaxis(weights, (3, 4), (0, 1)))
    sums = filters[:, :, None] @ tiles.reshape(*tiles.shape[:5], -1)
    y = _transformed(of_output, sums.reshape(*sums.shape[:5], *tiles.shape[5:]))
    y = y.transpose(2, 3, 4, 5, 0, 6, 1)
    return y.reshape(*y.shape[:3], x.shape[3] - 2, x.shape[4] - 2)[..., :height, :width]
