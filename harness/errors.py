OUT_OF_MEMORY = "onnx-parity itself ran out of memory; lower -j, or raise the limit on its memory"


class UsageError(Exception):
    """The run cannot take place. The message gives the cause and the remedy."""
