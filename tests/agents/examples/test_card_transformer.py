"""The example transformer is a network that the trainer takes."""

import pytest
import torch
from boards import played_boards

from solitaire_agents import train_agent
from solitaire_agents.examples.card_transformer import CardTransformer
from solitaire_agents.networks import load_policy


@pytest.mark.slow
def test_it_trains_and_its_moves_have_different_logits(tmp_path):
    overrides = {
        "ppo.policy_options": {"width": 8, "layers": 1},
        "ppo.games": 4,
        "ppo.rollout_steps": 2,
        "rules.ranks": 4,
        "validation.deals": 1,
    }
    run = train_agent(
        "titan", config="cards", policy=CardTransformer, steps=8, overrides=overrides, out=tmp_path
    )
    network = load_policy(run)
    boards, masks = map(torch.tensor, played_boards(network.rules, 8))
    logits, _ = network(boards, masks)
    assert len(logits[masks].unique()) > 8
