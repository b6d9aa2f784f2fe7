"""A run's folder: its settings, bodies, checkpoint, policy and metrics. Nothing is pickled."""
