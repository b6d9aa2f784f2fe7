import pytest

from torchrl_modbot.physics.rendering import Renderer


@pytest.fixture
def drawn(monkeypatch):
    """How many frames each call has drawn."""
    counts, render = [], Renderer.render

    def counting(self, models, *args):
        counts.append(len(models))
        return render(self, models, *args)

    monkeypatch.setattr(Renderer, "render", counting)
    return counts
