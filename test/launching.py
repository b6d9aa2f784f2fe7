"""Real processes, forked from one that has imported the trainer so that they start at once."""

import multiprocessing
import os
import pickle
import socket
import sys

import torch

from torchrl_modbot.training.ranks import launched_ranks

PATIENCE = 300  # s; only a hang takes this long
LOOPBACK = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["torchrl_modbot.training.running.run", "torch._dynamo"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def torchrun(*arguments):
    """The command for `modbot` on two ranks. It needs `LOOPBACK` in its environment."""
    launcher = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free_port()}".split()
    program = "-m", "torchrl_modbot", *map(str, arguments)
    return [sys.executable, "-m", "torch.distributed.run", *launcher, *program]


def on_two_ranks(folder, job, *arguments, **options):
    """What `job(ranks, ...)` returned or raised on each rank, or the exit code of one that died.

    No launcher cleans up after them. They work in `folder / "0"` and `folder / "1"`, as if on
    separate machines.
    """
    port, files = free_port(), [folder / f"outcome-{rank}" for rank in range(2)]
    processes = [
        FORKS.Process(target=_rank, args=(file, rank, port, job, arguments, options))
        for rank, file in enumerate(files)
    ]
    for process in processes:
        process.start()
    try:
        for process in processes:
            process.join(PATIENCE)
            assert process.exitcode is not None, "a rank hangs"
    finally:
        for process in processes:
            process.kill()
    return [
        x.exitcode or pickle.loads(f.read_bytes()) for x, f in zip(processes, files, strict=True)
    ]


def _rank(file, rank, port, job, arguments, options):
    os.environ.update(LOOPBACK, MASTER_PORT=str(port), WORLD_SIZE="2", RANK=str(rank))
    home = file.with_name(str(rank))
    home.mkdir(exist_ok=True)
    os.chdir(home)
    torch.set_num_threads(1)
    try:
        with launched_ranks() as ranks:
            outcome = job(ranks, *arguments, **options)
    except (Exception, KeyboardInterrupt) as error:
        outcome = error
    file.write_bytes(pickle.dumps(outcome))
