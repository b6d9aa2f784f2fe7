"""Experiments that are built from many runs or many bodies."""
