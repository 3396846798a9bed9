"""The process in which a target runs.

It may run under the user's own interpreter, so it needs only Python 3.9, NumPy and onnx, and
imports its siblings relatively: there it is loaded under another name, without `harness`.
"""
