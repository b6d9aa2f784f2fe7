"""`open_viewer`: MuJoCo's window on the walking robots, steered from the keyboard."""

import queue
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import closing

import glfw
import mujoco
import mujoco.viewer
import numpy as np

from ..envs.modbot.presets import preset_options
from ..policies.policy import Policy
from ..task.commands import Command
from .arena import Arena
from .walkers import FORWARD, STEP_SECONDS, Body, Walkers

# The viewer keeps the letters for itself.
_NUDGES = {
    glfw.KEY_UP: (0.05, 0, 0),
    glfw.KEY_DOWN: (-0.05, 0, 0),
    glfw.KEY_COMMA: (0, 0.05, 0),
    glfw.KEY_PERIOD: (0, -0.05, 0),
    glfw.KEY_LEFT: (0, 0, 0.2),
    glfw.KEY_RIGHT: (0, 0, -0.2),
}
_HELP = "Up, Down\nComma, Period\nLeft, Right\nSpace\nBackspace"
_STATUS = "forward {:+.2f} m/s\nleft {:+.2f} m/s\nturn {:+.1f} rad/s\nstop\nstart again"


def open_viewer(
    bodies: Body | Sequence[Body], policy: Policy | None = None, *, command: Command = FORWARD
) -> None:
    """Show bodies, names or files walking in real time, until the window is closed.

    `policy` is by default the shipped generalist, and `command` the first (vx, vy, yaw rate).
    """
    # MuJoCo would wait for ever for a window that cannot open.
    if sys.platform == "linux" and not glfw.init():
        raise OSError("there is no display to open a window on; record one with --video walk.mp4")
    with closing(Walkers(bodies, policy, command)) as walkers:
        arena = Arena(walkers.env.bodies, walkers.columns)
        keys: queue.SimpleQueue[int] = queue.SimpleQueue()  # filled on the window's thread
        before = set(threading.enumerate())
        window = mujoco.viewer.launch_passive(
            arena.model, arena.data, key_callback=keys.put, show_left_ui=False, show_right_ui=False
        )
        threads = set(threading.enumerate()) - before
        try:
            _run(window, walkers, arena, keys, tuple(map(float, command)))
        finally:
            window.close()
            for thread in threads:  # or Python's exit frees GLFW under them, and crashes
                thread.join()


def steer(command: Sequence[float], key: int) -> tuple[float, ...]:
    """The command after a key, kept inside the widest ranges that a preset trains on."""
    if key == glfw.KEY_SPACE:
        return 0.0, 0.0, 0.0
    if key not in _NUDGES:
        return tuple(command)
    ranges = preset_options("sim2real")["commands"]
    low, high = zip(ranges.vx, ranges.vy, ranges.yaw_rate, strict=True)
    # Rounded, because a policy with a gait clock stands only at exactly zero.
    return tuple((np.add(command, _NUDGES[key]).clip(low, high).round(6) + 0.0).tolist())


def _run(
    window: mujoco.viewer.Handle,
    walkers: Walkers,
    arena: Arena,
    keys: queue.SimpleQueue[int],
    command: tuple[float, ...],
) -> None:
    with window.lock():
        window.cam.azimuth, window.cam.elevation, window.cam.distance = 125, -24, arena.distance
    shown = None
    while window.is_running():
        due = time.monotonic() + STEP_SECONDS
        while not keys.empty():
            command = steer(command, key := keys.get())
            walkers.env.pin_command(command)
            if key == glfw.KEY_BACKSPACE:
                walkers.restart()
        walkers.step()
        with window.lock():
            window.cam.lookat = arena.show(walkers.env.robot.qpos.numpy())
        if command != shown:  # only then, as it waits for the next frame to be drawn
            window.set_texts((None, None, _HELP, _STATUS.format(*command)))
            shown = command
        window.sync(state_only=True)
        time.sleep(max(0, due - time.monotonic()))
