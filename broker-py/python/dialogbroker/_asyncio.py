"""Running the engine's futures on an asyncio event loop."""

import asyncio
import contextvars
import inspect
import socket
import weakref
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator
from typing import Any, Generic, TypeVar

from . import _native
from ._glue import finished

T = TypeVar("T")
# Waking many more at once would hold up the loop's other sockets, and set off the garbage collector.
TASKS_PER_TURN = 64


class Doorbell:
    """Wakes the tasks of one loop. It holds no reference to the loop, and goes when the loop does."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.socket, far_end = socket.socketpair()
        self.socket.setblocking(False)
        self.signal = _native.Signal(far_end)
        self.waiters: dict[int, asyncio.Future[None]] = {}
        self.tokens: deque[int] = deque()
        loop.add_reader(self.socket.fileno(), self.answer)
        weakref.finalize(self, self.socket.close)

    def answer(self) -> None:
        """Each batch of tokens has one byte in the socket, which keeps the loop calling until it is read."""
        tokens = self.tokens
        if not tokens:
            tokens += self.signal.take_tokens()
        for _ in range(min(len(tokens), TASKS_PER_TURN)):
            waiter = self.waiters.get(tokens.popleft())
            if waiter is not None and not waiter.done():
                waiter.set_result(None)
        if not tokens:
            self.socket.recv(1)


doorbells: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Doorbell] = weakref.WeakKeyDictionary()
# A loop holds its tasks only weakly.
tasks: set[asyncio.Task[None]] = set()
in_handler = contextvars.ContextVar("in_handler", default=False)


async def finish(call: Any, is_whole: bool) -> Any:
    """Cancelling takes the call back. One that `is_whole` is seen to its end first, so that its outcome is known."""
    if not is_whole and (result := call.poll()) is not call:
        return result
    loop = asyncio.get_running_loop()
    doorbell = doorbells.get(loop) or doorbells.setdefault(loop, Doorbell(loop))
    token = id(call)
    cancellation = None
    try:
        while (result := call.poll(doorbell.signal, token)) is call:
            waiter = doorbell.waiters[token] = loop.create_future()
            try:
                await waiter
            except asyncio.CancelledError as error:
                if not is_whole:
                    raise
                cancellation = error
        return result
    finally:
        call.cancel()
        doorbell.waiters.pop(token, None)
        if cancellation is not None:
            raise cancellation


# Python shows this name when it warns of a coroutine that was never awaited.
finish.__qualname__ = "a call to dialogbroker.aio"


async def ready(value: T) -> T:
    return value


class Entering(Coroutine[Any, Any, T], Generic[T]):
    """A coroutine whose result is a context manager, so that `async with` takes it with or without an `await`."""

    def __init__(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self._coroutine = coroutine
        self._entered: Any = None

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        self._coroutine.close()

    def __await__(self) -> Generator[Any, None, T]:
        return self._coroutine.__await__()

    async def __aenter__(self) -> T:
        entered = self._entered = await self._coroutine
        return entered

    async def __aexit__(self, *exception: object) -> None:
        await self._entered.__aexit__(*exception)


async def run(broker: Any, function: Callable[[Any], Awaitable[T]]) -> T:
    while True:
        tx = broker.transaction()
        try:
            result = await function(tx)
        except GeneratorExit:
            tx.cancel()
            raise
        except BaseException as exception:
            if await tx._conclude(exception):
                raise
        else:
            if await tx._conclude(None):
                return result


async def rows(pages: Any) -> AsyncIterator[dict[str, Any]]:
    while page := await pages.next_page():
        for row in page:
            yield row
        await asyncio.sleep(0)


def is_in_handler() -> bool:
    return in_handler.get()


def start_task(coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.get_running_loop().create_task(coroutine, name="dialogbroker-reader")
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


def handle(
    handler: Callable[..., object], tx: Any, messages: Any, done: Callable[[BaseException | None], None]
) -> None:
    async def call() -> None:
        in_handler.set(True)
        try:
            result = handler(tx, messages)
            finished(await result if inspect.isawaitable(result) else result)
        except Exception as exception:
            done(exception)
        else:
            done(None)

    def report_cancellation(task: asyncio.Task[None]) -> None:
        # When the loop is shutting down the reader has gone by now, and the messages went back without a strike.
        if task.cancelled():
            done(asyncio.CancelledError())

    start_task(call()).add_done_callback(report_cancellation)
