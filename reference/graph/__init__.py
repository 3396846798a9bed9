"""Cases of several nodes: their structure, their evaluation, and their ONNX models."""
