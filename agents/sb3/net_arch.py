"""SB3's `net_arch` argument, as the policies read it."""

from solitaire_env.engine.checks import check_choice


def hidden_widths(net_arch: list[int] | dict[str, list[int]] | None) -> dict[str, list[int]]:
    """Return `net_arch` with both of its keys. As in SB3, a missing key means no hidden layer."""
    if net_arch is None:
        return {"pi": [64, 32], "vf": [128, 64]}
    if not isinstance(net_arch, dict):
        return {"pi": net_arch, "vf": net_arch}
    for key in net_arch:
        check_choice("net_arch key", key, ("pi", "vf"))
    return {"pi": [], "vf": [], **net_arch}
