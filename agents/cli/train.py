"""The `train` command."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Option

from solitaire_env.engine.checks import InputError

from ..storage.config import parse_override
from ..terminal import printable
from ..training.api import train_agent
from . import options as o

_NAME: dict[str, Any] = {"metavar": "MODULE:NAME"}


class RunFlags(NamedTuple):
    config: Annotated[str | None, Option(help="A TOML file, or a shipped config, such as search.")] = None
    steps: Annotated[o.Count, Option(help="The run's length in steps, as in 2e6.", **o.COUNT)] = None
    minutes: Annotated[float | None, Option(help="The run's length in wall-clock minutes.")] = None
    seed: Annotated[int | None, Option(help="The training seed.")] = None
    device: Annotated[str | None, Option(help="The torch device.")] = None
    policy: Annotated[str | None, Option(help="A PolicyNetwork, or a built-in network.", **_NAME)] = None
    loss: Annotated[str | None, Option(help="A function to use in place of ppo_loss.", **_NAME)] = None
    wrap_envs: Annotated[str | None, Option(help="A wrapper of the batch of training games.", **_NAME)] = None
    deals: Annotated[o.Count, o.for_deals("Train on only this many training deals.", **o.COUNT)] = None
    deal_list: Annotated[str | None, o.for_deals("Training deals, with commas, or a file of them.")] = None
    trust: Annotated[bool, Option("--trust", help="With --resume, import the code that the run names.")] = (
        False
    )
    out: Annotated[Path | None, o.for_output("The run's folder; a new one under runs/ by default.")] = None
    resume: o.Resume = False
    overwrite: o.Overwrite = False


@o.sharing(RunFlags, o.WorkerFlags)
def train(
    variant: o.Variant,
    seeds: Annotated[str | None, Option(help="Several seeds, as in 0,1,2: one run for each.")] = None,
    settings: Annotated[list[str] | None, Option("--set", help="As in ppo.gamma=0.99.", **o.PAIR)] = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    **flags: Any,
) -> None:
    """Train an agent, and print the name of its run's folder."""
    chosen = o.choose_rules(variant, rules, deal_when)
    try:
        numbers = None if seeds is None else [int(word) for word in seeds.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--seeds takes integers with commas between them, not {seeds!r}") from None
    overrides = dict(map(parse_override, settings or []))
    with o.resumable():
        folder = train_agent(
            chosen, seeds=numbers, overrides=overrides, progress=True, **o.deal_keywords(**flags)
        )
    print(printable(str(folder)))
