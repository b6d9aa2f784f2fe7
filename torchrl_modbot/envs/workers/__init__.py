"""An env in each of several workers, as a `ParallelEnv` or a `SerialEnv`."""
