"""What each route shows. A job's page reads the cluster, and the rest only what is in memory."""

import asyncio

from aiohttp import web

from worker.errors import UsherError
from worker.explain.facts import Facts
from worker.explain.gather import gather
from worker.explain.model import explanation_of
from worker.explain.queue_reader import QueueReader
from worker.explain.queueing.queues import Queues
from worker.explain.sources import ClusterSource, forbidden
from worker.explain.target import NotFound, Target
from worker.explain.waiting import read_standing
from worker.explain.web.board import Board
from worker.explain.web.contact import NO_ANSWER, Contact
from worker.explain.web.index import Index
from worker.explain.web.listing import Listing, Pager
from worker.explain.web.overview import Overview
from worker.explain.web.pages import page
from worker.kube.client import Kube
from worker.kube.errors import KubeError
from worker.kube.resources import WORKLOADS

PATIENCE_SECONDS = 15  # Less than the browser's.
QUEUES_A_PAGE = 20
FIRST_IN_LINE = 10
_NOTHING_YET = Overview((), Queues(), {})


class Views:
    def __init__(self, kube: Kube, index: Index, board: Board, contact: Contact) -> None:
        self._kube, self._source = kube, ClusterSource(kube)
        self._index, self._board, self._contact = index, board, contact

    async def workloads(self, request: web.Request) -> web.Response:
        listing = Listing(self._board.overview or _NOTHING_YET, request.query)
        return self._from_memory("list.html", listing=listing, unread_kinds=self._index.unread_kinds)

    async def queues(self, request: web.Request) -> web.Response:
        views = list((self._board.overview or _NOTHING_YET).queues.values())
        pager = Pager(views, request.query.get("page", ""), QUEUES_A_PAGE)
        shown = [row for view in pager.entries for row in view.waiting[:FIRST_IN_LINE]]
        return self._from_memory("queues.html", pager=pager, first=FIRST_IN_LINE, shown=shown)

    async def queue(self, request: web.Request) -> web.Response:
        name, overview = request.match_info["name"], self._board.overview
        view = overview.queues.get(name) if overview else None
        if view:
            self._index.remember("queues", "", name)
        elif overview:
            gone = "was deleted" if self._index.existed("queues", "", name) else "is not among those in sight"
            return self._from_memory("message.html", 404, title=name, message=f"ClusterQueue {name} {gone}.")
        pager = Pager(view.waiting if view else (), request.query.get("page", ""))
        return self._from_memory("queue.html", name=name, view=view, pager=pager)

    async def job(self, request: web.Request) -> web.Response:
        namespace, name = request.match_info["namespace"], request.match_info["name"]
        resource = request.match_info.get("resource", WORKLOADS.name)
        target = Target(request.match_info.get("resource", "workload"), name)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                facts = await self._facts(namespace, target)
        except NotFound as error:
            deleted = self._index.existed(resource, namespace, name)
            message = f"{target} was deleted from namespace {namespace}." if deleted else str(error)
            return page("message.html", 404, title=name, message=message)
        except (KubeError, TimeoutError) as error:
            if forbidden(error):
                return page("message.html", 403, title=name, message=str(error))
            return page(
                "message.html", 502, title=name, message="", trouble=str(error) or NO_ANSWER, age=None
            )
        except UsherError as error:
            return page("message.html", 502, title=name, message=str(error), state="stuck")
        self._index.remember(resource, namespace, name)
        return page("workload.html", it=explanation_of(facts))

    async def _facts(self, namespace: str, target: Target) -> Facts:
        queues = QueueReader(self._source, self._index.config_map)
        facts = await gather(self._source, self._index.kinds, namespace, target, queues=queues)
        overview = self._board.overview
        known = overview if self._index.namespace in ("", namespace) and not self._index.failure else None
        await read_standing(self._kube, facts, known.line if known else None)
        if known and facts.standing and self._index.namespace:
            facts.note("These pages follow one namespace, so Workloads in others are not counted or named.")
        return facts

    def _from_memory(self, template: str, status: int = 200, **values: object) -> web.Response:
        overview = self._board.overview
        return page(
            template,
            status,
            overview=overview,
            only_namespace=self._index.namespace,
            loading=overview is None,
            trouble=self._contact.trouble,
            age=self._contact.age,
            **values,
        )
