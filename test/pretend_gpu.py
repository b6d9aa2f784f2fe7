"""A torch device that computes on the CPU and is as strict as CUDA.

It refuses what CUDA refuses: operands on two devices and `.numpy()`. It has a random stream of
its own, and it can refuse whatever would make the host wait for a GPU. torch cannot forget a
device, so `install` belongs in a process of its own.
"""

import contextlib
import functools

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
CPU = torch.device("cpu")
_LIBRARIES = []  # their kernels last only while they do
# They change only sizes, strides and storages, so the CPU's kernels serve.
_VIEWS = (
    *(aten.as_strided.default, aten.view.default, aten._reshape_alias.default),
    *(aten.unfold.default, aten.set_.source_Storage_storage_offset, aten.set_.source_Tensor),
)
_READS = (aten._local_scalar_dense, aten.equal, aten.nonzero, aten.masked_select, aten._unique2)
_INDEXING = (aten.index, aten._index_put_impl_)  # their indices may be on the CPU


class _Module(backend_registration._DummyBackendModule):
    """What `torch.cuda` is to CUDA."""

    generator = torch.Generator()
    sync_debug_mode = "default"

    def manual_seed_all(self, seed):
        self.generator.manual_seed(seed)

    def get_rng_state(self, device=None):
        return self.generator.get_state()

    def set_rng_state(self, state, device=None):
        self.generator.set_state(state)

    def set_sync_debug_mode(self, mode):
        self.sync_debug_mode = mode

    def synchronize(self):
        _wait("synchronize")

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


def install():
    """Make the device "pretend" exist."""
    backend_registration._setup_privateuseone_for_python_backend("pretend", _Module())
    everything, kernels = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    everything.fallback(_run_on_host, "PrivateUse1")
    for op in _VIEWS:
        kernels.impl(op, functools.partial(op._op_dk, torch._C.DispatchKey.CPU), "PrivateUse1")
    kernels.impl(aten._copy_from.default, _copy, "PrivateUse1")
    kernels.impl(aten._to_copy.default, _convert, "PrivateUse1")
    _LIBRARIES.extend([everything, kernels])
    torch.UntypedStorage.clone = _clone_storage  # for `deepcopy`: the device has no allocator


def on_host(tensor):
    """A CPU tensor over the same memory."""
    return _alias(tensor, torch.empty(0, dtype=tensor.dtype))


def on_device(tensor):
    """The inverse of `on_host`."""
    return _alias(tensor, torch._C._acc.create_empty_tensor((0,), tensor.dtype))


def _alias(tensor, blank):
    storage = _alias_storage(tensor.untyped_storage(), blank.device)
    return blank.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def _alias_storage(own, device):
    storage = torch._C._construct_storage_from_data_pointer(own.data_ptr(), device, own.nbytes())
    storage.owner = own
    return storage


def _clone_storage(own):
    clone = torch.UntypedStorage(own.nbytes()).copy_(_alias_storage(own, CPU))
    return clone if own.device == CPU else _alias_storage(clone, own.device)


def _copy(source, target, non_blocking=False):
    if source.device != target.device and not non_blocking:
        _wait("a copy between the host and the device")
    on_host(target).copy_(on_host(source))
    return target


def _convert(source, dtype=None, device=None, non_blocking=False, memory_format=None, **_):
    """torch's own would ask the device for pinned memory."""
    target = torch.empty_like(source, dtype=dtype, device=device, memory_format=memory_format)
    return _copy(source, target, non_blocking)


def _run_on_host(op, *args, **kwargs):
    _check(op, args, kwargs)
    originals = {}

    def move(x):
        if isinstance(x, torch.device):
            return CPU
        moved = x if x.is_cpu else on_host(x)
        if x is kwargs.get("out") and x.shape == (0,):  # the kernel will resize it
            moved = torch.empty(0, dtype=x.dtype)
        originals[id(moved)] = x
        return moved

    def move_back(x):
        original = originals.get(id(x))
        if original is None:
            return on_device(x)
        return original if original.shape == x.shape else original.set_(on_device(x))

    host_args, host_kwargs = tree_map_only((torch.Tensor, torch.device), move, (args, kwargs))
    host_args = list(_numbers_as_tensors(op, host_args))
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    with _own_random_stream() if is_random else contextlib.nullcontext():
        return tree_map_only(torch.Tensor, move_back, op(*host_args, **host_kwargs))


def _numbers_as_tensors(op, args):
    """torch hands a fallback numbers where the kernel takes tensors."""
    for x, declared in zip(args, op._schema.arguments, strict=False):
        if isinstance(x, int | float) and isinstance(declared.type, torch.TensorType):
            like = next(y for y in args if isinstance(y, torch.Tensor))
            x = torch.tensor(x, dtype=torch.result_type(like, x))
        yield x


def _check(op, args, kwargs):
    if op.overloadpacket in _READS:
        _wait(op)
    if op.overloadpacket in _INDEXING:
        if any(x is not None and (x.is_cpu or x.dtype == torch.bool) for x in args[1]):
            _wait(f"{op} with a mask or with indices on the host")
        args = args if args[0].is_cpu else (args[0], *args[2:])
    for x in tree_leaves((args, kwargs)):
        if isinstance(x, torch.Tensor) and x.is_cpu and x.ndim > 0:
            raise RuntimeError(f"{op} expected all tensors to be on the same device")


def _wait(cause):
    if torch.pretend.sync_debug_mode == "error":
        raise RuntimeError(f"called a synchronizing operation: {cause}")


@contextlib.contextmanager
def _own_random_stream():
    with torch.random.fork_rng(devices=[]):
        torch.set_rng_state(torch.pretend.get_rng_state())
        yield
        torch.pretend.set_rng_state(torch.get_rng_state())
