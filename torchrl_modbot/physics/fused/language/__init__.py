"""What the stages are written in: generic numbers, small value types and named buffers."""
