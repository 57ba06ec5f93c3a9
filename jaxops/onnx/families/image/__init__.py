"""ONNX's image ops. Channels come first."""
