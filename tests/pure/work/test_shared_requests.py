"""What one tenant's requests may cost the others."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from worker.api.workload import OwnerReference
from worker.kube.client import Kube
from worker.kube.errors import ApiError
from worker.kube.transport import Reply
from worker.sandbox.objects import JOBS
from worker.unit.steps import Notice
from worker.work.events import EventQueue

CALLING = (
    'Internal error occurred: failed calling webhook "w.example.com": failed to call webhook: Post "…": '
)


class Answers:
    def __init__(self, code, message=""):
        self.paths, self._reply = [], Reply(code, json.dumps({"message": message}).encode())

    async def send(self, request):
        self.paths.append(request.path)
        return self._reply


@pytest.mark.parametrize(
    ("code", "message", "tries"),
    [
        (500, CALLING + "context deadline exceeded", 1),
        (500, CALLING + "net/http: request canceled (Client.Timeout exceeded while awaiting headers)", 1),
        (504, "Timeout: request did not complete within requested timeout", 1),
        (500, CALLING + "connect: connection refused", 4),
    ],
)
async def test_a_request_that_timed_out_is_not_sent_again_in_its_slot(monkeypatch, code, message, tries):
    monkeypatch.setattr("worker.kube.client._pause", lambda _: 0)
    server = Answers(code, message)
    with pytest.raises(ApiError):
        await Kube(server).patch(JOBS, "ns", "job", {})
    assert len(server.paths) == tries


async def test_a_flood_of_events_neither_drops_nor_delays_another_namespaces(monkeypatch):
    monkeypatch.setattr("worker.work.events.BACKLOG", 20)
    server = Answers(201)
    events = EventQueue(Kube(server), asyncio.Event())
    monkeypatch.setattr("worker.work.events.LONGEST_YIELD_SECONDS", 0)
    for number, namespace in enumerate([*["big"] * 30, "small"]):
        about = OwnerReference("batch/v1", "Job", "job", str(number))
        events.add(namespace, about, Notice("Started", ""), datetime.now(UTC))
    async with asyncio.TaskGroup() as tasks:
        sending = tasks.create_task(events.keep_sending())
        await events.drain()
        sending.cancel()
    assert [path.split("/")[-2] for path in server.paths] == ["big", "small", *["big"] * 18]
