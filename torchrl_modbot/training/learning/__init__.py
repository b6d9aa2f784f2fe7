"""What the algorithms are made of: updates, heads, critics, optimisers and mirror symmetry."""
