"""Events on owners. A SchedulingFailure is written by its step; the rest wait here, behind urgent work."""

import asyncio
import hashlib
from collections import OrderedDict
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, NoReturn

import structlog

from worker import metrics
from worker.api.workload import OwnerReference
from worker.kube.client import Kube
from worker.kube.errors import ApiError, KubeError
from worker.kube.resources import EVENTS
from worker.text import cut
from worker.unit.steps import Notice
from worker.work.turns import Turns

log = structlog.get_logger()

MESSAGE_BYTES = 1024
BACKLOG = 10_000
SENDERS = 8
LONGEST_YIELD_SECONDS = 30
REMEMBERED = 4096
EVENT_LIFETIME_SECONDS = 3600  # The API server's default, after which a standing notice is worth repeating.


class Event(NamedTuple):
    name: str
    namespace: str
    about: OwnerReference
    notice: Notice
    at: datetime


async def create_event(kube: Kube, event: Event) -> bool:
    """False if it was there already, or its namespace is going and takes no more."""
    about, notice, stamp = event.about, event.notice, f"{event.at:%Y-%m-%dT%H:%M:%SZ}"
    body = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": event.name, "namespace": event.namespace},
        "involvedObject": {
            "apiVersion": about.api_version,
            "kind": about.kind,
            "namespace": event.namespace,
            "name": about.name,
            "uid": about.uid,
        },
        "type": "Warning" if notice.warning else "Normal",
        "reason": notice.reason,
        "message": cut(notice.message, MESSAGE_BYTES),
        "source": {"component": "usher"},
        "reportingComponent": "usher",
        "firstTimestamp": stamp,
        "lastTimestamp": stamp,
        "count": 1,
    }
    try:
        await kube.create(EVENTS, event.namespace, body)
    except ApiError as error:
        if error.code == 409 or "NamespaceTerminating" in error.causes:
            return False
        raise
    return True


class EventQueue:
    def __init__(self, kube: Kube, urgent_idle: asyncio.Event) -> None:
        self._kube = kube
        self._urgent_idle = urgent_idle
        self._backlog = Turns[tuple[Event, float]]()
        self._tickets = asyncio.Queue[None]()  # One for each Event in the backlog.
        self._said_at: OrderedDict[str, float] = OrderedDict()
        self._clock = asyncio.get_running_loop().time

    def add(
        self, namespace: str, about: OwnerReference, notice: Notice, at: datetime, occasion: str = ""
    ) -> None:
        """The name comes from the content and the occasion, so what two workers both say is stored once."""
        digest = hashlib.sha256("\n".join((about.uid, notice.reason, notice.message, occasion)).encode())
        name = f"{about.name[:200].rstrip('.-')}.{digest.hexdigest()[:16]}"
        if not occasion and self._said_lately(name):
            return
        self._backlog.add(namespace, (Event(name, namespace, about, notice, at), self._clock()))
        if len(self._backlog) > BACKLOG:
            self._drop(self._backlog.shed()[0].name)
        else:
            self._tickets.put_nowait(None)

    async def keep_sending(self) -> None:
        async with asyncio.TaskGroup() as senders:
            for _ in range(SENDERS):
                senders.create_task(self._send_each())

    async def drain(self) -> None:
        await self._tickets.join()

    async def _send_each(self) -> NoReturn:
        while True:
            await self._tickets.get()
            event, added_at = self._backlog.take()
            await self._yield_to_urgent_work(added_at + LONGEST_YIELD_SECONDS)
            try:
                await create_event(self._kube, event)
            except KubeError as error:
                self._drop(event.name)
                log.warning("event not stored", reason=event.notice.reason, error=str(error))
            self._tickets.task_done()

    async def _yield_to_urgent_work(self, deadline: float) -> None:
        while (
            not self._urgent_idle.is_set() and self._clock() < deadline and len(self._backlog) < BACKLOG // 2
        ):
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._urgent_idle.wait()

    def _said_lately(self, name: str) -> bool:
        said_at = self._said_at.get(name)
        if said_at is not None and self._clock() - said_at < EVENT_LIFETIME_SECONDS:
            return True
        self._said_at[name] = self._clock()
        self._said_at.move_to_end(name)
        if len(self._said_at) > REMEMBERED:
            self._said_at.popitem(last=False)
        return False

    def _drop(self, name: str) -> None:
        self._said_at.pop(name, None)
        metrics.EVENTS_DROPPED.inc()
