"""TorchRL's MujocoEnv on our backends. It builds on TorchRL's private names."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from typing import Any

import mujoco
import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torchrl.envs import EnvBase
from torchrl.envs import MujocoEnv as TorchRLMujocoEnv
from torchrl.envs.custom.mujoco.base import _ASSETS_DIR, _normalize_mujoco_index

from .. import checks
from ..physics.backend import DIVERGENCE_LIMIT
from ..physics.poses import Poses, Qpos
from ..physics.registry import make_backend
from ..physics.rendering import CameraId, camera_index, check_image_size
from .episodes import Episodes
from .models import Source, check_alike, load_models
from .pixels import Pixels
from .reseeding import Reseeding
from .simulation import Simulation
from .snapshots import read_snapshot
from .task_simulation import TaskSimulation

MAX_ENVS = 1 << 20
_NOT_OBSERVATIONS = ("reward", "done", "terminated", "truncated")


class _Meta(type(TorchRLMujocoEnv)):  # type: ignore[misc]
    """TorchRL's own refuses backends that it does not know, and starts a process for each C env."""

    def __call__(
        cls, *args: Any, num_workers: int | None = None, parallel: bool | None = None, **kwargs: Any
    ) -> Any:
        if num_workers is None and parallel is None:
            return type(EnvBase).__call__(cls, *args, **kwargs)
        from .processes import make_workers  # it builds on this module

        return make_workers(cls, args, kwargs, num_workers, parallel)


class MujocoEnv(TorchRLMujocoEnv, metaclass=_Meta):
    """A batch of MuJoCo simulations. A task defines `_compute_reward` and `_compute_done`.

    docs/custom-tasks.md describes these and the other hooks, which are TorchRL's.

    Args:
        xml_path: a file or an http(s) URL, or a list of them to give env i the model
            `xml_path[i % len(xml_path)]`. By default the class's `XML_PATH`, then `XML_URL`.
        models: compiled models, in place of `xml_path`.
        patch_xml: whether the class's `_patch_xml` edits the text first.
        backend: "mujoco", "mjx" or "mujoco-torch"; by default the class's `DEFAULT_BACKEND`.
        num_envs: the batch size is `(num_envs,)`.
        num_workers: on "mujoco", gives a `ParallelEnv` with one env in each of so many processes.
        parallel: on "mujoco", True gives a `ParallelEnv` and False a `SerialEnv`.
        seed: by default drawn from torch's global generator.
        frame_skip: physics steps to an env step; by default `FRAME_SKIP`.
        reset_noise_scale: of the starting state; by default `RESET_NOISE_SCALE`.
        max_episode_steps: the step that sets `truncated`.
        dtype: of actions, observations and rewards. Each backend simulates in its own.
        from_pixels: adds "pixels" (N, render_height, render_width, 3), uint8, to the observation.
        pixels_only: leaves out the rest of the observation.
        render_every: an env keeps its frame for so many steps.
        camera_id: a name or a number; see docs/pixels.md. The default follows the robot.
        renderer: "opengl", or "raycast" for mujoco-torch's ray caster.
        compile_step: on "mujoco-torch", compiles the physics with `compile_kwargs`.
        backend_options: the backend's own, such as `num_threads`, or `impl` for "mjx".
    """

    DEFAULT_BACKEND = "mujoco"
    _backend: Any  # a TaskSimulation, or a bare Simulation after `_init_simulation`
    _reseeding: Reseeding

    def __init__(
        self,
        *,
        xml_path: Source | Sequence[Source] | None = None,
        models: Sequence[mujoco.MjModel] | None = None,
        patch_xml: bool = True,
        backend: str | None = None,
        num_envs: int = 1,
        device: torch.device | str | None = None,
        seed: int | None = None,
        frame_skip: int | None = None,
        reset_noise_scale: float | None = None,
        max_episode_steps: int = 1000,
        dtype: torch.dtype = torch.float32,
        from_pixels: bool = False,
        pixels_only: bool = False,
        render_width: int = 64,
        render_height: int = 64,
        render_every: int = 1,
        camera_id: CameraId = "follow",
        renderer: str = "opengl",
        compile_step: bool = False,
        compile_kwargs: dict[str, Any] | None = None,
        _template: mujoco.MjModel | None = None,
        **backend_options: Any,
    ) -> None:
        # TorchRL's constructor has no hook for a backend, so this one takes its place.
        num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        checks.one_of("dtype", dtype, (torch.float32, torch.float64))
        EnvBase.__init__(self, device=_usable(device or "cpu"), batch_size=(num_envs,))
        self.num_envs, self.dtype = num_envs, dtype
        self.backend_name = self.DEFAULT_BACKEND if backend is None else backend
        frame_skip = self.FRAME_SKIP if frame_skip is None else frame_skip
        self.frame_skip = checks.integer("frame_skip", frame_skip, 1)
        noise = self.RESET_NOISE_SCALE if reset_noise_scale is None else reset_noise_scale
        self.reset_noise_scale = checks.number("reset_noise_scale", noise, 0)
        self.max_episode_steps = checks.integer("max_episode_steps", max_episode_steps, 1)

        if pixels_only and not from_pixels:
            raise ValueError("pixels_only=True needs from_pixels=True")
        check_image_size(num_envs if from_pixels else 1, render_width, render_height)
        self.from_pixels, self.pixels_only = bool(from_pixels), bool(pixels_only)
        self.render_width, self.render_height = render_width, render_height
        self.render_every = checks.integer("render_every", render_every, 1)

        if _template is None:
            models = self._load_models(xml_path, models, patch_xml)
        elif xml_path is None and models is None:
            models = [_template]
        else:
            raise TypeError(f"{type(self).__name__} makes its own models; drop xml_path and models")
        camera_index(models[0], camera_id)
        self.camera_id, self._poses = camera_id, Poses(models[0])
        self._pixels = Pixels(models[0], renderer, self.RENDER_BACKGROUND)

        if compile_step or compile_kwargs:
            backend_options |= {"compile_step": compile_step, "compile_kwargs": compile_kwargs}
        build = functools.partial(
            make_backend, self.backend_name, models[0], device=self.device, **backend_options
        )
        if _template is not None:
            self._backend = Simulation(build(num_envs=num_envs))
            return
        each = [models[env % len(models)] for env in range(num_envs)]
        self._backend = TaskSimulation(build, each, dtype)
        self.rng = torch.Generator(self.device)
        self._init_interface(seed)

    def _init_simulation(self, template: mujoco.MjModel, **kwargs: Any) -> None:
        """The first half of the constructor, for a subclass that assigns its own models."""
        MujocoEnv.__init__(self, _template=template, **kwargs)

    def _init_interface(self, seed: int | None) -> None:
        self.set_seed(int(torch.randint(2**62, ())) if seed is None else seed)
        self._make_specs()
        self._action_shape = self.action_spec.shape

    def _load_models(
        self,
        xml_path: Source | Sequence[Source] | None,
        models: Sequence[mujoco.MjModel] | None,
        patch_xml: bool,
    ) -> list[mujoco.MjModel]:
        if models is not None:
            if xml_path is not None:
                raise ValueError("pass xml_path or models, not both")
            check_alike(models)
            return [copy.copy(model) for model in models[: self.num_envs]]  # safe from later edits
        source = self._default_xml() if xml_path is None else xml_path
        if source is None:
            raise ValueError(f"{type(self).__name__} needs xml_path=..., models=... or XML_PATH")
        return load_models(source, self._patch_xml if patch_xml else str, self.num_envs)

    def _default_xml(self) -> Source | None:
        return self.XML_PATH or self.XML_URL

    @classmethod
    def _patch_xml(cls, xml: str) -> str:
        """A model is simulated as written. TorchRL's version would add a floor."""
        return xml

    # ---- Public methods

    @property
    def divergences(self) -> Tensor:
        """(N,): how many of each env's episodes a non-finite action or state has ended."""
        return self._backend.divergences.clone()

    def get_state(self) -> TensorDict:
        """A copy of all that the future depends on; `reset(state, set_state=True)` restores it."""
        entries = self._snapshot_entries() | {"time": self._time()}
        return self._pack({key: x.clone() for key, x in entries.items()})

    def render(
        self,
        env_ids: Any = None,
        *,
        width: int | None = None,
        height: int | None = None,
        camera_id: CameraId | None = None,
    ) -> Tensor:
        """(n, H, W, 3) uint8: the present frame of every env, or of those that `env_ids` selects.

        `env_ids` is an index, a slice, a list or tensor of indices, or a mask (N,).
        """
        width = self.render_width if width is None else width
        height = self.render_height if height is None else height
        check_image_size(len(self._select(env_ids)), width, height)  # before any model is compiled
        camera = self.camera_id if camera_id is None else camera_id
        frames = self._pixels.renderer.render(
            *self._models_and_qpos(env_ids), width, height, camera
        )
        return torch.as_tensor(frames, device=self.device)

    def geom_contacts(self, geom_names: Sequence[str]) -> Tensor:
        """(N, geoms): whether each geom now touches another. One that an env lacks does not."""
        ids = self._mujoco_ids("geom", geom_names)
        touching = self._poses.touching(*self._models_and_qpos(), ids)
        return torch.as_tensor(touching, device=self.device)

    def site_positions(self, site_names: Sequence[str]) -> Tensor:
        """(N, sites, 3): where each site now is, in the world frame."""
        ids = self._mujoco_ids("site", site_names)
        positions = self._poses.sites(*self._models_and_qpos(), ids)
        return torch.as_tensor(positions, dtype=self.dtype, device=self.device)

    def close(self, *, raise_if_closed: bool = True) -> None:
        """Free the threads and the GL context."""
        self._pixels.close()
        self._backend.backend.close()
        super().close(raise_if_closed=raise_if_closed)

    # ---- Copies

    def __getitem__(self, item: Any) -> MujocoEnv:
        """An independent env with the models and the state of some of these."""
        self._require_copyable("indexed")
        env = super().__getitem__(item)
        env._pixels, env._reseeding = copy.copy(self._pixels), copy.copy(self._reseeding)
        env._action_shape = env.action_spec.shape
        return env

    def __setitem__(self, item: Any, source: MujocoEnv) -> None:
        self._require_copyable("indexed")
        super().__setitem__(item, source)
        self._pixels.forget(_normalize_mujoco_index(item, self.num_envs, self.device)[0])

    def __getstate__(self) -> dict[str, Any]:
        self._require_copyable("pickled or copied")
        return super().__getstate__()

    def _require_copyable(self, done_to: str) -> None:
        if not isinstance(self._backend, TaskSimulation):
            name = type(self).__name__
            raise TypeError(
                f"a {name} cannot be {done_to}. Build another, and move the state with "
                "get_state() and reset(state, set_state=True). Give collectors and other "
                f"processes a factory, such as functools.partial({name}, num_envs=64)."
            )

    @property
    def _step_count(self) -> Tensor:
        return self._backend.episodes["steps"]

    @_step_count.setter
    def _step_count(self, steps: Tensor) -> None:
        self._backend.episodes["steps"] = steps

    # ---- A task's step and reset

    def maybe_reset(self, tensordict: TensorDictBase) -> TensorDictBase:
        with self._backend.sparing_the_cores():
            return super().maybe_reset(tensordict)

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        action, active = self._read_action(tensordict), self._read_mask(tensordict, "_step")
        with self._backend.sparing_the_cores():
            return self._step_task(action, active)

    def _step_task(self, action: Tensor, active: Tensor | None) -> TensorDictBase:
        """An env that is not `active`, or that diverges, stays as it was and earns nothing."""
        simulation = self._backend
        self._reseeding.for_step(self.rng)
        held = None if active is None else (~active).nonzero()[:, 0]
        kept = {} if held is None else self._task_state().select(held)

        # The task never sees a bad action, and the backend is told of it with a NaN.
        sound = (action.abs() < DIVERGENCE_LIMIT).all(dim=1, keepdim=True)
        action, state = action.where(sound, 0), self._state_td()
        ctrl = self._prepare_ctrl(action).where(sound, torch.nan)
        diverged = simulation.step(ctrl, self.frame_skip, active)
        simulation.divergences += diverged

        next_state = self._state_td()
        reward = self._per_env("_compute_reward", self._compute_reward(state, action, next_state))
        ended = self._per_env("_compute_done", self._compute_done(state, next_state))
        simulation.episodes.advance({"ended": ended.bool() | diverged}, active)
        unpaid = diverged if active is None else diverged | ~active
        reward = reward.to(self.dtype).masked_fill(unpaid, 0)
        if held is not None:
            self._write_task_state(held, kept)
        return self._outputs(next_state).set("reward", reward[:, None])

    def _reset(
        self,
        tensordict: TensorDictBase | None = None,
        set_state: bool = False,
        state: TensorDictBase | None = None,
    ) -> TensorDictBase:
        """`reset(state=x)` is `reset(x, set_state=True)` without the keys of x in its output."""
        mask, episodes = self._read_mask(tensordict, "_reset"), self._backend.episodes
        env_ids, given = self._select(mask), None
        if set_state or state is not None:
            tensordict = tensordict if state is None else state
            given = read_snapshot(tensordict, self._snapshot_entries(), env_ids)
        self._reseeding.for_reset(self.rng)
        if given is None:
            qpos, qvel = self._sample_initial_state(self.num_envs, tensordict)
            given = Episodes(qpos=qpos, qvel=qvel).select(env_ids)

        rows = episodes.zeros(len(env_ids))  # so nothing survives a reset by oversight
        rows.update({key: given[key].to(rows[key]) for key in rows.keys() & given.keys()})
        episodes.write(env_ids, rows)
        if mask is None:
            self._on_reset_all(tensordict)
        else:
            self._on_reset_mask(mask, tensordict)
        self._write_task_state(env_ids, given)
        if "rng" in given and len(env_ids) == self.num_envs:
            self._reseeding = Reseeding(*given["rng"][0].tolist())
        self._pixels.forget(env_ids)
        return self._outputs(self._state_td())

    def _sample_initial_state(
        self, n: int, tensordict: TensorDictBase | None = None
    ) -> tuple[Tensor, Tensor]:
        qpos, qvel = super()._sample_initial_state(n, tensordict)
        return qpos + self._backend.qpos0_offsets, qvel

    def _set_seed(self, seed: int | None) -> None:
        if seed is not None:
            self._reseeding = Reseeding(checks.integer("seed", seed, 0))
            self.rng.manual_seed(self._reseeding.key)

    def _state_td(self) -> TensorDict:
        simulation = self._backend
        return self._pack({"qpos": simulation.qpos, "qvel": simulation.qvel, "time": self._time()})

    def _time(self) -> Tensor:
        return self._step_count.to(self.dtype) * self.dt

    def _outputs(self, state: TensorDict) -> TensorDict:
        # Copies, as a task may return its own buffers.
        outputs = {key: x.clone() for key, x in self._build_obs_dict(state).items()}
        outputs |= self._backend.episodes.flags(self.max_episode_steps)
        return TensorDict(outputs, self.batch_size, device=self.device)

    def _per_env(self, hook: str, values: Tensor) -> Tensor:
        if values.shape not in ((self.num_envs,), (self.num_envs, 1)):
            shapes = (self.num_envs, 1), tuple(values.shape)
            raise ValueError(f"{hook} must return shape {shapes[0]}, got {shapes[1]}")
        return values.reshape(self.num_envs)

    def _snapshot_entries(self) -> Episodes:
        stream = torch.tensor([self._reseeding.key, self._reseeding.resets], device=self.device)
        rng = stream.repeat(self.num_envs, 1)
        return Episodes(self._task_state() | self._backend.episodes, rng=rng)

    def _task_state(self) -> Episodes:
        """The tensors that a task keeps for each env, through TorchRL's hooks for indexing."""
        return Episodes(self._index_extra_state(slice(None)))

    def _write_task_state(self, env_ids: Tensor, rows: dict[str, Tensor]) -> None:
        state = self._task_state()
        if given := state.keys() & rows.keys():
            changed = {key: state[key].index_copy(0, env_ids, rows[key]) for key in given}
            self._load_indexed_extra_state(state | changed)

    # ---- Shared with subclasses that have their own step and reset

    def _step_proc_data(self, next_tensordict_out: TensorDictBase) -> TensorDictBase:
        return next_tensordict_out  # `_step` already returns every key in its final shape

    def _reset_proc_data(
        self, tensordict: TensorDictBase | None, tensordict_reset: TensorDictBase
    ) -> TensorDictBase:
        if tensordict is not None and "_reset" in tensordict:
            # TorchRL takes the other envs' rows from the input, and zeros if it has none.
            tensordict.update(tensordict_reset.exclude(*tensordict.keys()).clone())
        return super()._reset_proc_data(tensordict, tensordict_reset)

    def _read_action(self, tensordict: TensorDictBase) -> Tensor:
        action = tensordict.get("action", None)
        check_action(action, self._action_shape)
        return action.detach().to(self.device, self.dtype)

    def _read_mask(self, tensordict: TensorDictBase | None, key: str) -> Tensor | None:
        """TorchRL's "_step" or "_reset" mask, as (N,)."""
        mask = None if tensordict is None else tensordict.get(key, None)
        return None if mask is None else mask.reshape(self.num_envs).to(self.device, torch.bool)

    def _select(self, env_ids: Any) -> Tensor:
        return select_envs(env_ids, self.num_envs).to(self.device)

    def _model_of(self, env: int) -> mujoco.MjModel:
        return self._backend.model_of(env)

    def _models_and_qpos(self, env_ids: Any = None) -> tuple[list[mujoco.MjModel], Qpos]:
        ids = self._select(env_ids)
        qpos = self._backend.episodes["qpos"][ids].numpy(force=True)
        return [self._model_of(env) for env in ids.tolist()], qpos

    def _render_pixels(self) -> Tensor:
        return self._pixels.observe(self.render, self._step_count, self.render_every)

    def _after_step(self, outputs: dict[str, Any]) -> TensorDict:
        if self.from_pixels:
            if self.pixels_only:
                outputs = {key: x for key, x in outputs.items() if key in _NOT_OBSERVATIONS}
            outputs["pixels"] = self._render_pixels()
        return self._pack(outputs)

    def _after_reset(self, outputs: dict[str, Any], env_ids: Tensor) -> TensorDict:
        self._pixels.forget(env_ids)
        return self._after_step(outputs)

    def _pack(self, entries: dict[str, Any]) -> TensorDict:
        """Our own outputs need none of TensorDict's checks, which would double a small step."""
        return TensorDict._new_unsafe(entries, batch_size=self.batch_size, device=self.device)


class StockTask(MujocoEnv):
    """A base that loads models as TorchRL's own tasks expect."""

    _patch_xml = vars(TorchRLMujocoEnv)["_patch_xml"]

    def _default_xml(self) -> Source:
        return _ASSETS_DIR / self.XML_PATH


def _usable(device: torch.device | str) -> torch.device:
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:  # torch asserts when built without CUDA
        raise ValueError(f"device {str(device)!r} cannot be used: {error}") from None


def check_action(action: Tensor | None, shape: torch.Size) -> None:
    if action is None or action.shape != shape:
        got = "none" if action is None else tuple(action.shape)
        raise ValueError(f"action must have shape {tuple(shape)}, got {got}")


def select_envs(env_ids: Any, num_envs: int) -> Tensor:
    """The indices (n,) that an index, a slice, indices or a mask selects; all for None."""
    everyone = torch.arange(num_envs)
    if isinstance(env_ids, Tensor):
        env_ids = env_ids.cpu()
    return everyone if env_ids is None else everyone[env_ids].reshape(-1)
