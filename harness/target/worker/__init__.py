"""The process in which a target runs.

It may run under the user's own interpreter, so it needs only Python 3.9, NumPy and onnx, and
imports its siblings relatively: there it is loaded under another name, without `harness`.

An adapter is a module here with `start(settings) -> Runtime`, and `PRELOAD`: modules that are worth
importing once for all children, and that start no thread and touch no device when imported.
"""
