"""Acknowledgements gather under load, and are never held for good."""

import asyncio

import pytest

from worker.work.batching import Batcher


@pytest.mark.parametrize(
    ("enough", "linger", "batches"),
    [
        pytest.param(1, 3600, [[0], [1], [2]], id="one that is enough goes at once"),
        pytest.param(3, 3600, [[0, 1, 2]], id="too few wait for company"),
        pytest.param(9, 0, [[0], [1], [2]], id="but not for ever"),
    ],
)
async def test_batches(monkeypatch, enough, linger, batches):
    monkeypatch.setattr("worker.work.batching.LINGER_SECONDS", linger)
    calls, results = [], []

    async def negate(items):
        calls.append(items)
        return [-item for item in items]

    batcher = Batcher(negate, lambda: enough)
    async with asyncio.TaskGroup() as tasks:
        calling = tasks.create_task(batcher.keep_calling())
        for item in range(3):
            results.append(batcher(item))
            for _ in range(10):  # More turns of the loop than a call takes.
                await asyncio.sleep(0)
        assert await asyncio.gather(*results) == [0, -1, -2]
        calling.cancel()
    assert calls == batches
