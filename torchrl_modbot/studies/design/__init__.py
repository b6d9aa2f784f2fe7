"""`design_bodies`: the best body within a builder's limits, judged by one policy."""
