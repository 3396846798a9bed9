"""The two layouts of a transformer's tensors."""

from ..layout import require


def split_heads(x, count):
    """`x` as (batch, head, token, feature). In three dimensions, a token's heads lie together."""
    if x.ndim == 4:
        return x
    require(x.ndim == 3, "the rank is neither 3 nor 4")
    require(count and count > 0 and x.shape[2] % count == 0, "the heads do not divide the features")
    return x.reshape(*x.shape[:2], count, x.shape[2] // count).swapaxes(1, 2)


def join_heads(x, rank):
    batch, heads, tokens, features = x.shape
    return x if rank == 4 else x.swapaxes(1, 2).reshape(batch, tokens, heads * features)
