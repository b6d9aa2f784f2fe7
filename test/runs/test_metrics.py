import math

from torchrl_modbot.runs.metrics import MetricsFile


def test_rewinding_goes_by_steps_and_drops_torn_rows(tmp_path):
    log = MetricsFile(tmp_path / "metrics.csv")
    log.path.write_text("steps,reward\n30,0.5\n40,0.25\n50,1\n4")  # its first rows were deleted
    log.rewind(40)
    log.append({"steps": 50, "reward": 2.0})
    assert log.path.read_text() == "steps,reward\n30,0.5\n40,0.25\n50,2\n"

    log.path.write_text("steps,rew")
    log.rewind(0)
    log.append({"steps": 10, "reward": 1.0})
    assert log.read() == [{"steps": 10, "reward": 1}]


def test_a_log_keeps_the_columns_that_it_began_with(tmp_path):
    log = MetricsFile(tmp_path / "metrics.csv")
    log.append({"steps": 1, "dropped": 2.0, "kept": 3.0})
    log.append({"steps": 2, "kept": 4.0, "added": 5.0})
    last = log.read()[-1]
    assert math.isnan(last.pop("dropped"))
    assert last == {"steps": 2, "kept": 4}
