"""Engines that map one step function over a batch of equal shapes: MJX and mujoco-torch."""
