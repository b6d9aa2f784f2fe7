"""What the contract suite cannot see: the kernel's own source, layout and vector widths."""

import os
import subprocess
import sys

import numpy as np
import oracles
import pytest
import torch
from hypothesis import given, settings
from numba import float32, njit
from strategies import bodies

from torchrl_modbot.physics.embedding import Embeddings
from torchrl_modbot.physics.fused import solver, transfer
from torchrl_modbot.physics.fused.constants import read_constants
from torchrl_modbot.physics.fused.language.angles import sin_cos
from torchrl_modbot.physics.fused.language.lanes import WIDTH
from torchrl_modbot.physics.fused.language.records import size_of
from torchrl_modbot.physics.fused.layout import Model, State, Work
from torchrl_modbot.physics.fused.step import step
from torchrl_modbot.physics.registry import make_backend

TEMPLATE = oracles.hexapod()


def float64_errors(count):
    """Each env's error in qvel when the kernel's source runs as plain Python."""
    rng = np.random.default_rng(0)
    models = [oracles.randomised(model, rng) for model in oracles.mixed_models(count)]
    for model in models:
        model.opt.tolerance = 0  # so that MuJoCo's own solver error does not count
    expected = oracles.transitions(TEMPLATE, models, oracles.modbot_start, substeps=2)
    before, ctrl = expected.inputs(torch.float64)
    fields = before.qpos, before.qvel, before.qacc_warmstart, before.actuator_force
    arrays = transfer.Arrays(*(x.numpy() for x in fields))
    for env, model in enumerate(models):
        slots = {
            (env, leg): x // 3 for leg, x in enumerate(Embeddings(TEMPLATE)[model].actuator[::3])
        }
        state, work, legs = (
            State(np.zeros(size_of(State))),
            Work(np.zeros(size_of(Work))),
            len(slots),
        )
        transfer.load(state, arrays, ctrl.numpy(), slots, env, 6, legs)
        step(Model(read_constants(model)), state, work, 6, 2, None)
        transfer.store(state, arrays, slots, env, legs)
        assert state.unsolved == 0
    assert min(expected.share(event) for event in ("knee", "foot", "limit")) > 0
    return expected.errors(before)["qvel"]


def test_the_equations_are_mujocos_to_float64_rounding():
    assert float64_errors(24).quantile(0.9) < 1e-11


def test_the_line_search_reaches_the_same_optimum(monkeypatch):
    monkeypatch.setattr(solver, "FULL_STEPS", 1)
    assert float64_errors(12).max() < 1e-5


def test_the_vector_sine_and_cosine():
    @njit
    def compute(block):
        state = State(block)
        state.unsolved, state.magnitude = sin_cos(state.position.x)

    for angles in np.linspace(-20, 20, 64 * WIDTH, dtype=np.float32).reshape(-1, WIDTH):
        block = np.zeros((size_of(State), WIDTH), np.float32)
        block[0] = angles
        compute(block)
        np.testing.assert_allclose(block[-2:], [np.sin(angles), np.cos(angles)], atol=3e-7)


def test_the_scalar_sine_and_cosine_stay_in_float32():
    compute = njit(lambda angle: sin_cos(angle))
    angles = np.linspace(-20, 20, 1024, dtype=np.float32)
    results = np.array([compute(angle) for angle in angles]).T
    np.testing.assert_allclose(results, [np.sin(angles), np.cos(angles)], atol=3e-7)
    assert compute.nopython_signatures[0].return_type.dtype == float32


@settings(max_examples=25)
@given(bodies())
def test_parity_over_all_valid_bodies(body):
    models = [oracles.compile_body(body)] * 12
    expected = oracles.transitions(TEMPLATE, models, oracles.modbot_start, substeps=5)
    backend = oracles.backend_for("fused", TEMPLATE, models)
    state, diverged = backend.step(*expected.inputs(torch.float32), 5)
    assert not diverged.any()
    assert not backend.unsolved.any()
    oracles.assert_parity(expected, state, quantile=0.9)


def test_swapping_bodies_keeps_lanes_sorted_and_results_exact():
    rng, count = np.random.default_rng(0), 9 * WIDTH + 5
    pool = oracles.mixed_models(12)
    models = [pool[i] for i in rng.integers(len(pool), size=count)]
    swapped = oracles.backend_for("fused", TEMPLATE, models, num_threads=2)
    for env in rng.integers(count, size=500):
        models[env] = pool[rng.integers(len(pool))]
        oracles.assign(swapped, [env], [models[env]])

    blocks = swapped._batch._blocks
    assert sorted(blocks.envs) == list(range(count))
    for tile in np.split(blocks.leg_counts[blocks.envs], [blocks.tile]):
        assert list(tile) == sorted(tile, reverse=True)
    inputs = oracles.transitions(TEMPLATE, models, oracles.modbot_start, 1).inputs(torch.float32)
    fresh = oracles.backend_for("fused", TEMPLATE, models, num_threads=1)
    torch.testing.assert_close(swapped.step(*inputs, 5), fresh.step(*inputs, 5), rtol=0, atol=0)


def test_other_robots_and_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="only ModBot bodies"):
        make_backend("fused", oracles.task_model("ant"), 1, torch.device("cpu"))
    state, ctrl = oracles.transitions(TEMPLATE, [TEMPLATE], oracles.modbot_start, 1).inputs(
        torch.float32
    )
    with pytest.raises(ValueError, match=r"expected shape \(2, 25\)"):
        oracles.backend_for("fused", TEMPLATE, [TEMPLATE] * 2).step(state, ctrl, 5)


PARITY_SCRIPT = """
import oracles, torch
from torchrl_modbot.physics.fused.language.lanes import WIDTH
template, models = oracles.hexapod(), oracles.mixed_models(203)
expected = oracles.transitions(template, models, oracles.modbot_start, substeps=5)
backend = oracles.backend_for("fused", template, models, num_threads=1)
oracles.assert_parity(expected, backend.step(*expected.inputs(torch.float32), 5)[0])
print(WIDTH)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "features", "width"), [("haswell", "+avx,+avx2,+fma", 8), ("generic", "", 4)]
)
def test_narrower_registers(tmp_path, cpu, features, width):
    if width > WIDTH:
        pytest.skip("this CPU has no such registers")
    target = {
        "NUMBA_CPU_NAME": cpu,
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    environment = os.environ | target | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", PARITY_SCRIPT], env=environment)
    assert int(output) == width
