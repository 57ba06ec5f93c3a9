"""ONNX's elementwise ops and Fourier transforms."""
