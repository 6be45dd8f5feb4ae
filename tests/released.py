"""The files that each release saved. `data/released/README.md` describes them.

This module does not import the project, so that a new process can show that a pickle imports it by itself.
"""

import json
import pickle
import tarfile
from pathlib import Path

ARCHIVES = Path(__file__).parent / "data" / "released"
RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in ARCHIVES.glob("*.tar.xz"))


def unpack(release):
    """Unpack a release's files into a new folder of the working folder, and return that folder."""
    folder = Path(release).resolve()
    with tarfile.open(ARCHIVES / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def recorded(folder):
    """What the release itself found when it used its files."""
    return json.loads((folder / "expected.json").read_text())


def continue_pickles(folder):
    """Use the objects in a release's pickles, and return the results under the keys of `recorded`."""
    things = pickle.loads((folder / "objects.pickle").read_bytes())
    assert sorted(things) == ["card", "env", "game", "move", "options", "rules"]
    env = things["env"]
    actions = []
    for _ in range(40):
        actions.append(int(env.unwrapped.action_masks().argmax()))
        env.step(actions[-1])
    found = {
        "game": str(things["game"]),
        "env_first_allowed_actions": actions,
        "env_game_after_them": str(env.unwrapped.game),
    }
    if (folder / "planning.pickle").exists():
        things = pickle.loads((folder / "planning.pickle").read_bytes())
        simulator, states = things["simulator"], things["states"]
        step = simulator.observe(states)
        simulator.step(states, things["agent"].act(step.observations, step.masks, range(2)))
        found["state_keys"] = simulator.keys(states).tolist()
    if (folder / "tensor-env.pickle").exists():
        envs = pickle.loads((folder / "tensor-env.pickle").read_bytes())
        *_, info = envs.step([0, 0, 0])
        found["tensor_env_moves_after_action_0"] = info["action_mask"].sum(dim=1).tolist()
    return found
