"""Small and large bodies through each interface, in a usual run and in one ten times as long."""

from .work import Work, heading, row, run

INTERFACES = {
    **{name: (name, "dialogbroker") for name in ["Rust", "C", "C#", "Python", "asyncio", "attached"]},
    **{"remote": ("Python", "remote"), "T-SQL": ("Python", "t-sql"), "CLI": ("Python", "command")},
}
BODIES = {
    "16 B x 100": Work(messages=20_000, batch=100, size=16),
    "4 KiB x 100": Work(messages=3_000, batch=100, size=4 << 10),
    "16 MiB x 1": Work(messages=2, size=16 << 20),
}
# The command starts a process for each commit.
COMMITS_OF_THE_COMMAND = 3


def main(only: str) -> None:
    heading("bodies per commit", "from", "messages/s", "at 10x", "median commit", "99th percentile", "memory")
    for name, usual in BODIES.items():
        for interface, driver in INTERFACES.items():
            if only in f"{name}/{interface}":
                most = usual.batch * COMMITS_OF_THE_COMMAND if interface == "CLI" else usual.messages
                short, long = (
                    run(*driver, usual._replace(messages=times * min(most, usual.messages))) for times in [1, 10]
                )
                delays = (f"{seconds * 1e3:.2f} ms" for seconds in [long.median, long.tail])
                row(name, interface, f"{short.rate:,.0f}", f"{long.rate:,.0f}", *delays, f"{long.memory >> 20} MiB")
