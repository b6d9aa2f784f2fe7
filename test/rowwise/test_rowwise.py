"""torch itself, running the same function, is the oracle."""

import copy
import gc
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from torchrl_modbot.rowwise import Rowwise, is_tracing, program

EDGES = [0.0, -0.0, 1.0, -1.0, torch.nan, torch.inf, -torch.inf, 1e-40, 3e38]


def written_through_a_view(x, n):
    y = torch.zeros(len(x), 8, dtype=x.dtype)
    y[:, 1:7].T.add_(x.T, alpha=2)
    y[:, 0] = x[:, 3]
    y[:, 2] = 5
    return y.mul_(y[:, :1].clone())


FUNCTIONS = {
    "arithmetic": lambda x, n: (2 - x) * -x / 3 + x.abs(),
    "addcmul": lambda x, n: torch.addcmul(x, x, n, value=-0.5).square(),
    "lerp": lambda x, n: torch.lerp(torch.tensor(2.0).to(x), torch.tensor(5.0).to(x), x.sin()),
    "functions": lambda x, n: torch.stack([x.exp(), x.log(), x.sqrt(), x.sin(), x.cos()], 1),
    "clamp": lambda x, n: torch.cat([x.clamp(-0.5, 0.25), x.clamp(min=0), x.clamp(max=0)], 1),
    "nan_to_num": lambda x, n: (x.nan_to_num(), x.nan_to_num(1, 2, 3)),
    "comparisons": lambda x, n: ((x < 0.5) & (x >= n), (x > 0) | ~(x <= -1), n == 2, x.bool()),
    "where": lambda x, n: torch.where(n > 0, x, 2).masked_fill(x > 1, -1),
    "reductions": lambda x, n: (x.sum(1), x.amax(1, True), (n > 0).sum(-1), n.argmax(1)),
    "integers": lambda x, n: (n % 3, (n * 0x7F4A7C15F39CC061 >> 7) ^ n & 0xFF, (n * 1.5).long()),
    "dtypes": lambda x, n: (x.double().float(), (n > 0) * x, n + 0.5, (n > 0).long()),
    "moves": lambda x, n: (
        x.unflatten(1, (2, 3)).mT.roll(1, 1).reshape(-1, 6).repeat(1, 2),
        x.index_select(1, torch.tensor([5, 0, 0])),
        torch.nn.functional.pad(x, (2, 1)),
    ),
    "a look-up": lambda x, n: x.flatten().index_select(0, 6 * torch.arange(len(x)) + n[:, 0] % 6),
    "a view": written_through_a_view,
}


def inputs(dtype=torch.float32, rows=200):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(rows, 6, generator=generator, dtype=dtype)
    x[: len(EDGES), 2] = torch.tensor(EDGES)
    return x, torch.randint(-4, 5, (rows, 6), generator=generator)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_computes_what_torch_does(name, dtype):
    func, args = FUNCTIONS[name], inputs(dtype)
    native = Rowwise(func, native=True)
    torch.testing.assert_close(native(*args), func(*args), equal_nan=True)
    assert native.is_native


def test_erfinv_holds_out_to_the_most_extreme_draw():
    tails = 1 - torch.logspace(-23, 0, 5000, base=2)
    x = torch.cat([tails, -tails, torch.linspace(-0.999, 0.999, 5001)])
    native = Rowwise(torch.erfinv, native=True)
    torch.testing.assert_close(native(x), x.double().erfinv().float(), rtol=1e-6, atol=1e-7)
    assert native.is_native


@pytest.mark.parametrize("native", [True, False])
def test_an_update_writes_only_its_rows_even_into_an_input(native):
    x, n = inputs()
    state, rows = {"x": x.T.clone().contiguous().T, "n": n.clone()}, torch.tensor([150, 20])
    swap = Rowwise(lambda s: {"x": s["n"].float(), "n": s["n"].roll(1, 1)}, native)
    swap.update(state, rows, state)
    x[rows], n[rows] = n[rows].float(), n[rows].roll(1, 1)
    torch.testing.assert_close(state, {"x": x, "n": n}, equal_nan=True)


def test_other_arguments_are_compiled_in_for_each_value():
    x = torch.ones(3, 2)
    scaled = Rowwise(lambda x, factor, y: x * factor if y is None else x * factor + y, native=True)
    assert [scaled(x, *a)[0, 0] for a in ((2, None), (3, None), (3, x), (2, None))] == [2, 3, 4, 2]


def test_threads_share_the_rows_without_a_gap():
    func, args = FUNCTIONS["moves"], inputs(rows=100_003)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        torch.testing.assert_close(Rowwise(func, True)(*args), func(*args), equal_nan=True)
    finally:
        torch.set_num_threads(threads)


def test_it_traces_under_inference_mode():
    func, args = FUNCTIONS["dtypes"], inputs()
    native = Rowwise(func, native=True)
    with torch.inference_mode():
        torch.testing.assert_close(native(*args), func(*args), equal_nan=True)
    assert native.is_native


@pytest.mark.parametrize(
    "func",
    [
        torch.tanh,
        lambda x: x * x[0, 0].item(),
        lambda x: x.half(),
        lambda x: x.repeat(1, 5000),
        lambda x: torch.arange(10.0)[(10 * x).long()],
        lambda x: x.double().view(torch.long),
        lambda x: x.double().erfinv(),
    ],
)
def test_what_cannot_be_traced_runs_in_torch(func):
    x, native = torch.rand(4, 6), Rowwise(func, native=True)
    assert torch.equal(native(x), func(x))
    assert not native.is_native


def test_a_result_whose_rows_are_not_the_arguments_runs_in_torch():
    native = Rowwise(lambda x: torch.ones(4, 2), native=True)
    assert torch.equal(native(torch.rand(4, 6)), torch.ones(4, 2))
    assert not native.is_native


def test_a_tensor_that_does_not_fit_never_reaches_the_machine_code():
    x, native = torch.ones(4, 6), Rowwise(lambda x: x + 1, native=True)
    native(x)
    for wrong in (x[:3], x[:, :5], x.double()):
        with pytest.raises(ValueError, match=r"torch.float32 with shape \(4, 6\)"):
            native(wrong)
    with pytest.raises(IndexError, match="from 0 to 3"):
        native.update(x, torch.tensor([4]), x)


def test_machine_code_can_be_freed_while_other_code_lives_on():
    x, kept = torch.ones(4, 6), Rowwise(lambda x: x + 1, native=True)
    kept(x)
    for factor in range(5):
        Rowwise(torch.mul, native=True)(x, factor)
    program._compile.cache_clear()  # as when 256 other programs have been compiled
    gc.collect()
    assert kept(x).eq(2).all()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_compiles_its_own_code(duplicate):
    x, native = torch.ones(4, 6), Rowwise(torch.neg, native=True)
    native(x)
    twin = duplicate(native)
    assert twin(x).eq(-1).all()
    assert twin.is_native


def test_a_trace_that_ends_in_one_thread_does_not_hide_one_in_another():
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    def first(x):
        first_began.set()
        second_began.wait(0.2)  # in vain, if traces take turns
        return x + 1

    def second(x):
        second_began.set()
        first_ended.wait(5)
        return x + is_tracing()

    with ThreadPoolExecutor() as pool:
        pool.submit(Rowwise(first, True), torch.zeros(2)).add_done_callback(
            lambda _: first_ended.set()
        )
        first_began.wait(5)
        assert Rowwise(second, True)(torch.zeros(2)).eq(1).all()
    assert not is_tracing()


def test_random_numbers_are_never_compiled_in():
    noisy = Rowwise(lambda x: x + torch.rand(len(x)), native=True)
    assert len(noisy(torch.zeros(50)).unique()) > 1
