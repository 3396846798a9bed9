"""The benchmarks behind `onnx-parity bench`."""
