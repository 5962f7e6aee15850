"""Each feature, and small and large bodies, through each interface, in a usual run and in one ten times as long."""

from .work import Work, heading, row, run

INTERFACES = {
    **{name: (name, "dialogbroker") for name in ["Rust", "C", "C#", "Python", "asyncio", "attached"]},
    **{"remote": ("Python", "remote"), "T-SQL": ("Python", "t-sql"), "CLI": ("Python", "command")},
}
WORK = {
    "send 16 B x 100": Work(messages=20_000, batch=100, size=16),
    "send 4 KiB x 100": Work(messages=3_000, batch=100, size=4 << 10),
    "send 16 MiB x 1": Work(messages=5, size=16 << 20),
    "post over 1,000 keys x 100": Work("keyed", 5_000, 100, lanes=1000),
    "publish x 100": Work("publish", 5_000, 100),
    "a whole dialog x 100": Work("whole", 3_000, 100),
    "receive, write and reply x 100": Work("reply", 5_000, 100),
}
NOT_OFFERED = {"T-SQL": ("keyed", "publish"), "CLI": ("keyed", "whole", "reply")}
# The command starts a process for each commit.
COMMITS_OF_THE_COMMAND = 3


def main(only: str) -> None:
    heading("work per commit", "from", "messages/s", "at 10x", "median commit", "99th percentile", "memory")
    for name, usual in WORK.items():
        for interface, driver in INTERFACES.items():
            if only in f"{name}/{interface}" and usual.style not in NOT_OFFERED.get(interface, ()):
                most = usual.batch * COMMITS_OF_THE_COMMAND if interface == "CLI" else usual.messages
                short, long = (
                    run(*driver, usual._replace(messages=times * min(most, usual.messages))) for times in [1, 10]
                )
                delays = (f"{seconds * 1e3:.2f} ms" for seconds in [long.median, long.tail])
                row(name, interface, f"{short.rate:,.0f}", f"{long.rate:,.0f}", *delays, f"{long.memory >> 20} MiB")
