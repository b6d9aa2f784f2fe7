"""A policy and one body as a controller that needs only onnxruntime."""
