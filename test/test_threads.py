import os
import subprocess
import sys

SCRIPT = """
import psutil, torch
from torchrl_modbot import ModBotEnv
torch.set_num_threads(8)
env = ModBotEnv(num_envs=4096)
before = {thread.id: thread.user_time for thread in psutil.Process().threads()}
env.rollout(100, break_when_any_done=False)
busy = [t for t in psutil.Process().threads() if t.user_time > before.get(t.id, 0) + 0.05]
print(torch.get_num_threads(), len(busy))
"""


def test_no_more_threads_work_than_the_cpu_quota_allows():
    # joblib reads this limit beside the cgroup's and the affinity mask, and takes the least.
    variables = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
    variables.pop("OMP_NUM_THREADS", None)
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=variables, text=True)
    assert output.split() == ["1", "1"]


def test_starting_numbas_threads_leaves_torchs_count_alone():
    script = (
        "import torch; from torchrl_modbot.threads import on_threads; "
        "on_threads(2, lambda threads: None); print(torch.get_num_threads())"
    )
    variables = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "3"}
    assert subprocess.check_output([sys.executable, "-c", script], env=variables).strip() == b"1"
