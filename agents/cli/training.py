"""The train command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from solitaire_env.engine.checks import InputError

from ..storage.config import parse_override
from ..terminal import printable
from ..training.api import train_agent
from . import options as o
from .options import COUNT


@o.sharing(o.WorkerFlags)
def train(
    variant: o.Variant,
    config: Annotated[
        str | None, Option(help="A TOML file, or a shipped config such as mlp or search.")
    ] = None,
    steps: Annotated[int | None, Option(help="The run's length in steps, as in 2e6.", **COUNT)] = None,
    minutes: Annotated[float | None, Option(help="The run's length in wall-clock minutes.")] = None,
    seed: Annotated[int | None, Option(help="The training seed.")] = None,
    seeds: Annotated[str | None, Option(help="Several seeds, as in 0,1,2: one run for each.")] = None,
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting, as in ppo.gamma=0.99.")
    ] = None,
    device: Annotated[str | None, Option(help="The torch device.")] = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    out: Annotated[
        Path | None,
        Option(help="The run's folder; a new one under runs/ by default.", rich_help_panel="Output"),
    ] = None,
    resume: o.Resume = False,
    overwrite: o.Overwrite = False,
    **flags: Any,
) -> None:
    """Train an agent, and print the name of its run's folder."""
    chosen = o.choose_rules(variant, rules, deal_when)
    with o.resumable():
        folder = train_agent(
            chosen,
            config=config,
            steps=steps,
            minutes=minutes,
            seed=seed,
            seeds=None if seeds is None else _parse_seeds(seeds),
            device=device,
            overrides=dict(map(parse_override, overrides or [])),
            out=out,
            resume=resume,
            overwrite=overwrite,
            progress=True,
            **flags,
        )
    print(printable(str(folder)))


def _parse_seeds(text: str) -> list[int]:
    try:
        return [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"--seeds takes integers with commas between them, as in 0,1,2, not {text!r}"
        ) from None
