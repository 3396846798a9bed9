"""What makes the CUDA provider's sessions cheap. It leaves the kernels under test as they are."""

from __future__ import annotations

import os
import re

NAME = "CUDAExecutionProvider"
# Two thirds of a session's time go to setting up cuDNN, and only one process at a time can do that.
WITHOUT_CUDNN = {"enable_cudnn": "0"}
# These operators need cuDNN, or take another path without it. A name that matches does no harm.
_USES_CUDNN = re.compile(rb"Conv|Pool|Reduce|ArgM(in|ax)|Norm|Softmax")


def shrink_cublas_workspace() -> None:
    """Each session would allocate 64 MiB for products of matrices, which no case has."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":16:8")


def may_use_cudnn(model: bytes) -> bool:
    return bool(_USES_CUDNN.search(model))


def has_missed_cudnn(error: Exception) -> bool:
    return "cuDNN is unavailable or disabled" in str(error)
