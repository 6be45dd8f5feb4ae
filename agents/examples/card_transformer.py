"""A transformer over the 104 cards, built from `card_tokens` and `action_tokens`.

    solitaire train titan --config cards --policy solitaire_agents.examples.card_transformer:CardTransformer

It computes every card and every action, so it is slow on a CPU. Try `--set rules.ranks=5` first.
"""

import torch
from torch import Tensor, nn

from solitaire_agents.networks import PolicyNetwork
from solitaire_env import CARD_TOKEN_NAMES, EnvOptions, Rules, action_table, action_tokens, card_tokens

TOKEN_VALUES = 104  # Every column of a token is below this number.
TARGETS = 12


class CardTransformer(PolicyNetwork):
    observation = "board"
    supports_bfloat16 = True
    supports_cuda_graphs = True

    def __init__(self, rules: Rules, options: EnvOptions, *, width: int = 64, layers: int = 2) -> None:
        super().__init__(rules, options)
        self.embeddings = nn.ModuleList(nn.Embedding(TOKEN_VALUES, width) for _ in CARD_TOKEN_NAMES)
        self.no_card = nn.Parameter(torch.randn(1, 1, width))
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, dropout=0, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, layers, nn.LayerNorm(width), enable_nested_tensor=False)
        self.leading = nn.Linear(width, width)
        self.to_target = nn.Linear(width, TARGETS)
        self.critic = nn.Linear(width, 1)
        self.targets = nn.Buffer(torch.tensor(action_table(rules)[:, 1]).long(), persistent=False)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        games, actions = (torch.arange(size, device=masks.device) for size in masks.shape)
        tokens = card_tokens(observations)  # (games, 104, 5)
        embedded = [embed(tokens[..., column]) for column, embed in enumerate(self.embeddings)]
        cards = torch.stack(embedded).sum(dim=0)
        # The row -1, which means "no card", selects this last token. It also stands for the whole position.
        cards = self.encoder(torch.cat([cards, self.no_card.expand(len(games), -1, -1)], dim=1))

        leading, covered = action_tokens(self.rules, observations, actions).unbind(dim=2)
        pair_scores = self.leading(cards) @ cards.mT / cards.shape[2]  # (games, 105, 105)
        target_scores = self.to_target(cards)  # (games, 105, 12)
        game = games[:, None]
        logits = pair_scores[game, leading, covered] + target_scores[game, leading, self.targets]
        return logits, self.critic(cards[:, -1])[:, 0]
