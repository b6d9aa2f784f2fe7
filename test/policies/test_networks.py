import pytest
import torch

from torchrl_modbot import ModBotEnv
from torchrl_modbot.policies.config import NetworkConfig
from torchrl_modbot.policies.distributions import MaskedNormal
from torchrl_modbot.policies.linear import Linear
from torchrl_modbot.policies.networks import actor_network
from torchrl_modbot.policies.normaliser import Normaliser


def test_the_normaliser_tracks_all_finite_rows():
    torch.manual_seed(0)
    batches = [torch.randn(n, 3) * (n % 7 + 1) + n / 10 for n in (5, 100, 31)]
    normaliser = Normaliser(3)
    for batch in batches:
        normaliser.update(torch.cat([batch, torch.tensor([[0, torch.nan, 0], [torch.inf, 0, 0]])]))
    normalised = normaliser(torch.cat(batches))
    torch.testing.assert_close(normalised.mean(0), torch.zeros(3))
    torch.testing.assert_close(normalised.var(0, correction=0), torch.ones(3), atol=1e-3, rtol=0)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_frozen_layer_multiplies_a_large_batch_in_full_precision(stride):
    torch.manual_seed(0)
    layer, inputs = (
        Linear(93, 18).requires_grad_(False),
        torch.randn(1001, 93 * stride)[:, ::stride],
    )
    expected = inputs.double() @ layer.weight.double().T + layer.bias
    torch.testing.assert_close(layer(inputs), expected.float(), atol=2e-6, rtol=0)


def test_the_masked_normal_is_a_normal_over_the_present_joints():
    torch.manual_seed(0)
    loc, log_scale, value = torch.randn(3, 4, 6)
    mask = torch.tensor([1.0, 1, 0, 1, 0, 1])
    ours = MaskedNormal(loc, log_scale, mask.expand(4, 6))
    present = torch.distributions.Normal(loc[:, mask > 0], log_scale[:, mask > 0].exp())
    torch.testing.assert_close(ours.log_prob(value), present.log_prob(value[:, mask > 0]).sum(1))
    torch.testing.assert_close(ours.entropy(), present.entropy().sum(1))
    samples = ours.sample((20_000,))
    torch.testing.assert_close(samples.std(0), log_scale.exp() * mask, atol=0, rtol=0.03)


@pytest.fixture(scope="module")
def seen():
    env = ModBotEnv(num_envs=8, seed=0)
    return env.observations.layout(), env.rollout(3)["observation"][:, -1]


def test_the_leg_network_treats_all_slots_alike(seen):
    layout, observation = seen
    network, order = actor_network(layout, NetworkConfig("legs", 16, 3)), [3, 0, 5, 1, 2, 4]
    network.observe(observation)
    shuffled, columns = observation.clone(), layout.slot_columns()
    shuffled[:, columns] = observation[:, columns[order]]
    actions = network(observation).view(-1, 6, 3)
    torch.testing.assert_close(
        network(shuffled).view(-1, 6, 3), actions[:, order], atol=1e-7, rtol=1e-4
    )


def test_empty_slots_add_nothing_to_the_other_legs(seen):
    layout, observation = seen
    network = actor_network(layout, NetworkConfig("legs", 16))
    features, present = network.encode(observation), observation[:, 9:39:5] > 0
    assert not present.all()
    changed = features.clone()
    changed[..., :-1] += 5 * ~present[..., None]
    actions = [network.decode(x).view(-1, 6, 3)[present] for x in (features, changed)]
    assert torch.equal(*actions)


@pytest.mark.parametrize("kind", ["mlp", "legs", "local"])
def test_a_new_body_is_no_outlier_to_a_policy_that_saw_only_one(seen, kind):
    layout, observation = seen
    network = actor_network(layout, NetworkConfig(kind, 16))
    one_body = observation.clone()
    one_body[:, 9:39] = ModBotEnv().reset()["observation"][0, 9:39]
    network.observe(
        one_body + torch.randn_like(one_body) * ((torch.arange(93) < 9) | (torch.arange(93) >= 39))
    )
    assert network.encode(observation).abs().max() < 6
