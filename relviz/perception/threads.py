"""The threads in which a video's decoding, detection and tracking overlap."""

import os
import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache

import torch

_INFERENCE_THREADS = 3


def prefetched[Item](items: Generator[Item, None, None], depth: int = 2) -> Generator[Item, None, None]:
    """`items`, none of them None, made in another thread up to `depth` ahead. Closing this closes them."""
    with closing(items), ThreadPoolExecutor(1, "relviz-prefetch") as pool:
        coming = deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item


def inference_pool() -> ThreadPoolExecutor:
    """A few threads that share out PyTorch's cores, for model calls that run beside other work.

    A call that takes every core stalls, and spins, whenever one of them is lent to the decoder.
    """
    return _inference_pool(os.getpid())  # Threads do not survive a fork.


@cache
def _inference_pool(process: int) -> ThreadPoolExecutor:
    cores = torch.get_num_threads()
    count = min(_INFERENCE_THREADS, cores)
    pool, started = ThreadPoolExecutor(count, "relviz-inference"), threading.Barrier(count)

    def narrow(_: int) -> None:
        torch.get_num_threads()  # A thread's first call gives it the default, which must not come second.
        torch.set_num_threads(max(1, (cores - 1) // count))
        started.wait()

    list(pool.map(narrow, range(count)))
    torch.set_num_threads(cores)  # The default for new threads is the last number set.
    return pool
