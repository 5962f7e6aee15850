import sys
from collections.abc import Callable

from . import latency, scale, throughput

SECTIONS: dict[str, Callable[[str], None]] = {
    "throughput": throughput.main,
    "latency": latency.main,
    "scale": scale.main,
}

for choice in sys.argv[1:] or SECTIONS:
    section, _, rows = choice.partition(":")
    print(f"\n## {section}\n", flush=True)
    SECTIONS[section](rows)
