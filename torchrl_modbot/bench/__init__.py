"""Speed on this machine, as ratios to bare `mujoco.batch` measured in the same run."""
