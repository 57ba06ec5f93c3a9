"""ONNX's network ops. Channels come first."""
