"""Watching a policy: in MuJoCo's viewer, or as a video."""
