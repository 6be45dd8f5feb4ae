"""`CardNetwork` reads any board under any rules, and computes the same on a CPU and with fixed shapes."""

import numpy as np
import pytest
import torch
from boards import played_boards

from solitaire_agents import evaluate_agent, train_agent
from solitaire_agents.networks import CardNetwork, load_policy
from solitaire_env import VARIANTS, EnvOptions, Game, Rules, Simulator, permute

CUSTOM = Rules(build="any-suit", reserve="anytime", ranks=6)
every_game = pytest.mark.parametrize("rules", [*VARIANTS.values(), CUSTOM], ids=[*VARIANTS, "custom"])


def new_network(rules, **sizes):
    """A network whose outputs are all of ordinary size, unlike the small logits of a new one."""
    network = CardNetwork(rules, EnvOptions(), **sizes).double()
    generator = torch.Generator().manual_seed(0)
    for matrix in network.parameters():
        torch.nn.init.kaiming_normal_(matrix, generator=generator)
    return network


def outputs(network, boards, masks):
    """The logits, with 0 for the masked actions, and the values."""
    boards, masks = torch.as_tensor(boards), torch.as_tensor(masks)
    logits, values = network(boards, masks)
    return logits * masks, values


def use_fixed_shapes(monkeypatch):
    monkeypatch.setattr("solitaire_agents.networks.rows.needs_fixed_shapes", lambda tensor: True)


def seen_in(game):
    sim = Simulator(game.rules)
    step = sim.observe(sim.from_games([game]))
    return step.observations, step.masks.astype(bool)


@every_game
def test_permuting_a_board_permutes_the_logits_and_keeps_the_value(rules):
    network = new_network(rules)
    boards, masks = map(torch.tensor, played_boards(rules, 16))
    columns = np.random.default_rng(0).permuted(np.tile(np.arange(8), (16, 1)), axis=1)
    twin = permute(rules, boards, suits=[1, 3, 0, 2], columns=columns)
    twin_masks = torch.zeros_like(masks).scatter(1, twin.actions, masks)
    logits, values = outputs(network, boards, masks)
    twin_logits, twin_values = outputs(network, twin.boards, twin_masks)
    assert logits[masks].std() > 0.01
    torch.testing.assert_close(twin_logits.gather(1, twin.actions), logits)
    torch.testing.assert_close(twin_values, values)


@every_game
def test_every_allowed_action_gets_a_logit_that_no_other_game_affects(rules):
    network = new_network(rules)
    boards, masks = played_boards(rules, 8)
    logits, values = outputs(network, boards, masks)
    assert logits[masks].all()
    for game in range(8):
        alone = outputs(network, boards[[game]], masks[[game]])
        torch.testing.assert_close(alone, (logits[[game]], values[[game]]))


@every_game
def test_fixed_shapes_give_the_same_outputs_and_gradients(rules, monkeypatch):
    network = new_network(rules)
    boards, masks = played_boards(rules, 40)

    def results():
        logits, values = outputs(network, boards, masks)
        return logits, values, torch.autograd.grad((logits**2).sum() + values.sum(), network.parameters())

    expected = results()
    use_fixed_shapes(monkeypatch)
    torch.testing.assert_close(results(), expected)


def test_no_value_is_read_on_another_device():
    """A tensor on the meta device has no values, so any wait for a GPU would raise here."""
    network = CardNetwork(Rules(), EnvOptions()).to("meta")
    logits, values = network(*(torch.tensor(array, device="meta") for array in played_boards("titan", 3)))
    (logits.sum() + values.sum()).backward()
    assert (logits.shape, values.shape, logits.device.type) == ((3, 1153), (3,), "meta")


@pytest.mark.parametrize("has_fixed_shapes", [False, True])
def test_the_deepest_of_104_cards_in_one_column_affects_the_value(has_fixed_shapes, monkeypatch):
    if has_fixed_shapes:
        use_fixed_shapes(monkeypatch)
    cards = [rank + suit for rank in "KQJT98765432A" for suit in "CDHS"] * 2
    swapped = [cards[4], *cards[1:4], cards[0], *cards[5:]]
    network = new_network(Rules())
    values = []
    for column in (cards, swapped):
        boards, masks = seen_in(Game.parse(f"rules: titan\nt7: {' '.join(column)}"))
        logits, value = outputs(network, boards, masks)
        assert logits[masks].all()
        values.append(value.item())
    assert values[0] != pytest.approx(values[1])


def test_a_won_game_and_an_empty_batch_give_finite_outputs():
    won = np.zeros((1, 174), np.uint8)
    won[:, 113:121] = 13
    masks = np.zeros((1, 82), bool)
    network = new_network(VARIANTS["imperial-guards"])
    assert all(tensor.isfinite().all() for tensor in outputs(network, won, masks))
    assert [tensor.shape for tensor in outputs(network, won[:0], masks[:0])] == [(0, 82), (0,)]


def test_the_order_of_the_stock_is_ignored():
    network = new_network(Rules())
    boards, masks = played_boards("titan", 4, perfect_information=True)
    torch.testing.assert_close(outputs(network, boards, masks), outputs(network, boards[:, :174], masks))


def test_large_messages_do_not_switch_off_a_card_layer():
    """Every unit has the same large negative input here, which a plain ReLU would never recover from."""
    network = new_network(Rules(), layers=1)
    [layer] = network.card_layers
    with torch.no_grad():
        layer.send.weight.abs_()
        layer.receive.weight -= 10
    _, values = outputs(network, *played_boards("titan", 4))
    [gradient] = torch.autograd.grad(values.sum(), layer.receive.weight)
    assert gradient.any()


@pytest.mark.parametrize("sizes", [{"width": 0}, {"layers": -1}, {"message_width": 2.5}])
def test_a_bad_size_is_refused(sizes):
    with pytest.raises(ValueError, match="must be an integer"):
        CardNetwork(Rules(), EnvOptions(), **sizes)


@pytest.mark.slow
def test_it_learns_a_short_pack_in_deterministic_mode(tmp_path):
    rules = Rules.of("imperial-guards", ranks=7)
    overrides = {
        "ppo.games": 64,
        "ppo.batch_size": 256,
        "ppo.policy_options": {"width": 16, "layers": 1},
        "validation.deals": 1,
    }
    torch.use_deterministic_algorithms(True)
    try:
        run = train_agent(rules, config="cards", steps=20_000, overrides=overrides, out=tmp_path / "run")
    finally:
        torch.use_deterministic_algorithms(False)
    assert isinstance(load_policy(run), CardNetwork)
    trained, random = (
        evaluate_agent(rules, agent, deals=100, split="validation", max_episode_steps=300)
        for agent in (run, "random")
    )
    assert trained.ci95[0] > random.ci95[1] + 0.2
