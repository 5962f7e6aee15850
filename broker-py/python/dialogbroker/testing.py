"""A throwaway broker whose clock the test advances.

Time moves only by `broker.advance(seconds)`, and activated handlers run only in `broker.run_until_idle()`, which
raises the exception of one that fails. The store is deleted when the broker is closed.
"""

from . import Broker, _native, aio

__all__ = ["open", "open_async"]


def open() -> Broker:
    """A new, empty broker."""
    broker: Broker = _native.open_for_testing(False)
    return broker


def open_async() -> aio.Broker:
    """The same, for asyncio."""
    broker: aio.Broker = _native.open_for_testing(True)
    return broker
