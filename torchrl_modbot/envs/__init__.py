"""The TorchRL environments."""
