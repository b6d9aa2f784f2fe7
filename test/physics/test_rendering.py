import gc
import os
import subprocess
import sys

import mujoco
import numpy as np
import pytest

from torchrl_modbot.physics.rendering import Renderer, opengl

MESH = '<asset><mesh name="m" vertex="-{0} -.2 -.2  {0} -.2 -.2  0 .2 -.2  0 0 .2"/></asset>'


def ball(radius=0.1, geom=None, assets=""):
    geom = geom or f'size="{radius}"'
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>{assets}<worldbody>
          <geom type="plane" size="0 0 1"/>
          <camera name="fixed" pos="0 -2 1" xyaxes="1 0 0 0 0 1" fovy="45"/>
          <body><freejoint/><geom {geom} rgba="1 0 0 1"/></body>
        </worldbody></mujoco>""")


def at(*positions):
    return np.array([[*position, 1, 0, 0, 0] for position in positions], float)


def red(frame):
    """The (row, column) of each pixel that shows the ball."""
    return np.argwhere(frame[..., 0] > 2 * frame[..., 2].astype(int) + 20)


@pytest.mark.parametrize("engine", ["opengl", "raycast"])
def test_a_ball_is_where_a_pinhole_camera_puts_it(engine):
    small, large = ball(0.1), ball(0.2)
    qpos = at((0.5, 0, 1.25), (-0.5, 0, 1))
    frames = Renderer(small, engine).render([small, large], qpos, 96, 64, "fixed")
    per_metre = 32 / np.tan(np.radians(22.5)) / 2
    for frame, (x, _, z), radius in zip(frames, qpos[:, :3], (0.1, 0.2), strict=True):
        expected = 31.5 - (z - 1) * per_metre, 47.5 + x * per_metre
        np.testing.assert_allclose(red(frame).mean(axis=0), expected, atol=0.7)
        assert np.sqrt(len(red(frame)) / np.pi) == pytest.approx(radius * per_metre, abs=0.6)


@pytest.mark.parametrize("camera", ["follow", "follow_side", 3])
def test_a_following_camera_keeps_the_whole_body_in_the_middle(camera):
    models, qpos = [ball(), ball(), ball(0.5)], at((0, 0, 0.1), (500, -70, 0.1), (0, 0, 0.5))
    for frame in Renderer(models[0]).render(models, qpos, 32, 48, camera):
        np.testing.assert_allclose(red(frame).mean(axis=0), (23.5, 15.5), atol=1)
        assert 0 < red(frame)[:, 1].min() < 6
        assert frame[-1].mean() > 60  # the floor is there too


def test_the_floor_stays_put_as_the_stage_moves():
    model = ball()
    frames = Renderer(model).render([model] * 2, at((0, 0, 2.5), (0.23, 0, 2.5)), 64, 64, "fixed")
    assert np.abs(np.diff(frames[:, -4:].astype(int), axis=0)).mean() < 1


def test_each_model_is_drawn_with_its_own_meshes():
    thin, wide = (ball(geom='type="mesh" mesh="m"', assets=MESH.format(x)) for x in (0.1, 0.4))
    frames = Renderer(thin).render([thin, wide, thin], at(*[(0, 0, 1)] * 3), 64, 64, "fixed")
    assert len(red(frames[1])) > 2 * len(red(frames[0])) > 0
    np.testing.assert_array_equal(frames[0], frames[2])
    with pytest.raises(ValueError, match="only primitive shapes"):
        Renderer(thin, "raycast")


def test_freeing_one_renderer_frees_its_context_and_spares_the_others(monkeypatch):
    contexts, original = [], opengl._open_context
    monkeypatch.setattr(
        opengl, "_open_context", lambda: contexts.append(original()) or contexts[-1]
    )
    model = ball()
    kept, closed, dropped = (Renderer(model) for _ in range(3))
    frames = [x.render([model], at((0, 0, 0.1)), 32, 32) for x in (kept, closed, dropped)]
    closed.close()
    del dropped
    gc.collect()
    assert [context._context is None for context in contexts] == [False, True, True]
    np.testing.assert_array_equal(kept.render([model], at((0, 0, 0.1)), 32, 32), frames[0])


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    for platform in ("egl", "osmesa"):
        monkeypatch.setitem(sys.modules, f"mujoco.{platform}", None)
    with pytest.raises(OSError, match="apt install libegl1"):
        Renderer(ball())


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"MUJOCO_GL": "osmesa"}, {"PYOPENGL_PLATFORM": "osmesa"}])
def test_a_fresh_process_renders_and_exits_quietly(settings):
    inherited = {k: v for k, v in os.environ.items() if k not in ("MUJOCO_GL", "PYOPENGL_PLATFORM")}
    code = "import torchrl_modbot as m; e = m.HopperEnv(); assert e.render().float().std() > 5"
    done = subprocess.run(
        [sys.executable, "-c", code], env=inherited | settings, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
