"""The routes, and the life of the process that serves them."""

import asyncio
import gc
import signal
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import product

import structlog
from aiohttp import web

from worker import metrics
from worker.health import health_routes, serving
from worker.kube.errors import KubeError
from worker.unit.verdict import Verdict
from worker.webhook.certificates import Certificates
from worker.webhook.cluster import Cluster
from worker.webhook.review import Malformed, Request, decode_request, encode_response
from worker.webhook.reviewer import Reviewer
from worker.webhook.unqueued import vouching

log = structlog.get_logger()

LARGEST_REVIEW = 8 * 2**20  # An object and its old version, at the API server's own 3 MiB each.
REVIEW_SECONDS = 5  # Within the API server's patience, and the time that a shutdown gives a review.
LONGEST_DRAIN_SECONDS = 10
YOUNG_OBJECTS = 100_000  # With Python's 700, collecting takes half the time of decoding a large review.
RESULTS = ("allowed", "patched", "refused", "malformed", "error")

Judge = Callable[[Request], Awaitable[Verdict]]


class Server:
    def __init__(self, cluster: Cluster, reviewer: Reviewer) -> None:
        self._cluster = cluster
        self._stopping = asyncio.Event()
        self._begun = self._ended = 0  # Reviews.
        judges: dict[str, Judge] = {
            "/mutate-owner": partial(vouching, cluster, reviewer.mutate_owner),
            "/validate-owner": reviewer.validate_owner,
            "/mutate-pod": partial(vouching, cluster, reviewer.mutate_pod),
            "/reclaim-pod": reviewer.reclaim_pod,
        }
        for path, result in product(judges, RESULTS):
            metrics.WEBHOOK_REVIEWS.labels(path, result)
            metrics.WEBHOOK_SECONDS.labels(path)
        self.app = web.Application(client_max_size=LARGEST_REVIEW, handler_args={"auto_decompress": False})
        self.app.add_routes(health_routes(self._obstacles))
        self.app.add_routes([web.post(path, partial(self._handle, judge)) for path, judge in judges.items()])

    async def run(self, listen: str, certificates: Certificates) -> None:
        """Returns after SIGTERM or SIGINT."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        metrics.ROLE_READY.labels("webhook").set_function(lambda: not self._obstacles())
        await self._cluster.load()
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        async with serving(self.app, listen, certificates.context), asyncio.TaskGroup() as group:
            upkeep = [
                group.create_task(each) for each in (certificates.keep_current(), *self._cluster.upkeep())
            ]
            await self._stopping.wait()
            await self._drain()
            for task in upkeep:
                task.cancel()

    def _obstacles(self) -> list[str]:
        return ["shutting down"] if self._stopping.is_set() else self._cluster.obstacles()

    async def _drain(self) -> None:
        """The API server goes on calling until it learns that this pod is going."""
        log.info("draining")
        for _ in range(LONGEST_DRAIN_SECONDS):
            begun = self._begun
            await asyncio.sleep(1)
            if begun == self._begun == self._ended:
                return

    async def _handle(self, judge: Judge, http: web.Request) -> web.Response:
        self._begun += 1
        began = time.monotonic()
        try:
            result, response = await _answer(judge, http)
        finally:
            self._ended += 1
        metrics.WEBHOOK_REVIEWS.labels(http.path, result).inc()
        metrics.WEBHOOK_SECONDS.labels(http.path).observe(time.monotonic() - began)
        if self._stopping.is_set():
            response.force_close()  # The next review then goes to another replica.
        return response


async def _answer(judge: Judge, http: web.Request) -> tuple[str, web.Response]:
    try:
        request = decode_request(await http.read())
    except web.HTTPRequestEntityTooLarge:
        return "malformed", web.Response(status=413, text=f"a review may have {LARGEST_REVIEW} bytes\n")
    except (Malformed, web.RequestPayloadError, ConnectionError) as error:
        return "malformed", web.Response(status=400, text=f"not an admission.k8s.io/v1 review: {error}\n")
    try:
        async with asyncio.timeout(REVIEW_SECONDS):
            verdict = await judge(request)
    except (KubeError, TimeoutError) as error:
        # Not a refusal, so that the registration's failurePolicy decides.
        cause = str(error) or f"the API server gave no answer in {REVIEW_SECONDS} s"
        log.warning("review failed", route=http.path, namespace=request.namespace, error=cause)
        return "error", web.Response(status=500, text=cause)
    if verdict.refusals:
        user = request.user_info.username
        log.info("refused", resource=request.written, namespace=request.namespace, user=user)
    return verdict.result, web.Response(
        body=encode_response(request, verdict), content_type="application/json"
    )
