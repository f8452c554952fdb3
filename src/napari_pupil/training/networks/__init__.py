"""The torch networks, and their export to ONNX."""
