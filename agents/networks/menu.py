"""A network that scores every row of the menu. It is plain torch, so you can copy it for another library."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from solitaire_env import split_menu

ROW_WIDTH = 20
CONTEXT_WIDTH = 17
SUMMARY_WIDTH = CONTEXT_WIDTH + ROW_WIDTH + 1
# A repeated row gets no probability. Its logit is still above the -1e8 that MaskablePPO gives a masked
# action, so a mask that allows only a repeated row is respected.
REPEATED_LOGIT = -1e4


class MenuNetwork(nn.Module):
    """An actor and a critic for the menu. No weight depends on the number of rows or on their order.

    The Muon optimiser accepts only matrices, so the layers have no biases. A constant input replaces them.
    """

    def __init__(
        self, actor_layers: list[int], critic_layers: list[int], activation: type[nn.Module]
    ) -> None:
        super().__init__()
        # Together, these two are one linear layer over a row and the summary. The summary's part is the same
        # for all rows, so it is computed once.
        self.row_layer = nn.Linear(ROW_WIDTH, actor_layers[0], bias=False)
        self.summary_layer = nn.Linear(SUMMARY_WIDTH, actor_layers[0], bias=False)
        self.encoder = nn.Sequential(activation(), *hidden_layers(actor_layers, activation))
        self.logit_layer = nn.Linear(actor_layers[-1], 1, bias=False)
        widths = [SUMMARY_WIDTH + actor_layers[-1], *critic_layers]
        self.critic = nn.Sequential(*hidden_layers(widths, activation), nn.Linear(widths[-1], 1, bias=False))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits, of shape (batch, menu_size), and the values, of shape (batch, 1)."""
        menu = split_menu(observations)
        rows = menu.rows / 2  # The observation's numbers are 2 and 3 times their natural size.
        context = menu.context / 3

        # A short menu repeats its rows. Only the first copy counts, so that no move has extra weight.
        repeated = are_equal(rows).tril(-1).any(dim=2)
        row_sum = (rows * ~repeated[..., None]).sum(dim=1)
        constant = torch.ones_like(context[:, :1])
        summary = torch.cat([context, row_sum / 4, constant], dim=1)

        encoded = self.encoder(self.row_layer(rows) + self.summary_layer(summary)[:, None])
        logits = self.logit_layer(encoded)[..., 0].masked_fill(repeated, REPEATED_LOGIT)

        # A position's value depends on the move that will be played, so the critic also sees the encoded
        # rows, weighted by their probabilities. The value loss does not train the actor's layers.
        expected_row = (logits.softmax(dim=1)[:, None] @ encoded)[:, 0].detach()
        return logits, self.critic(torch.cat([summary, 0.3 * expected_row], dim=1))

    def forward_actor(self, observations: Tensor) -> Tensor:
        """Return only the logits. SB3 calls this method."""
        return self.forward(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        """Return only the values. SB3 calls this method."""
        return self.forward(observations)[1]


def are_equal(rows: Tensor) -> Tensor:
    """Whether row i equals row j in each menu, as booleans of shape (batch, menu_size, menu_size)."""
    if torch.jit.is_tracing() or torch.compiler.is_exporting():
        return (rows[:, :, None] == rows[:, None]).all(dim=3)
    return torch.cdist(rows, rows, p=1) == 0  # This is faster, but ONNX has no such operator.


def hidden_layers(widths: list[int], activation: type[nn.Module]) -> list[nn.Module]:
    """Return a linear layer and an activation for each step from one width to the next."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs, bias=False), activation()]
    return layers
