"""Trainers. They share one loop, run folder, log and evaluation."""
