import sys
from collections.abc import Callable

from . import console, latency, network, peers, scale, scripts, sizes, throughput

SECTIONS: dict[str, Callable[[str], None]] = {
    "throughput": throughput.main,
    "peers": peers.main,
    "sizes": sizes.main,
    "scripts": scripts.main,
    "network": network.main,
    "console": console.main,
    "latency": latency.main,
    "scale": scale.main,
}

for choice in sys.argv[1:] or SECTIONS:
    section, _, rows = choice.partition(":")
    print(f"\n## {section}\n", flush=True)
    SECTIONS[section](rows)
