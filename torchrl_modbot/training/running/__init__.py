"""One run of any algorithm: its setup, loop, log and checkpoints. `run.train` leads through it."""
