"""What this machine's processor can do."""

from llvmlite.binding import get_host_cpu_features


def has_bfloat16_instructions() -> bool:
    return bool(get_host_cpu_features().get("avx512bf16"))
