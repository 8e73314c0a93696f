"""What goes wrong in a run. Each fault returns once its cause is over, whatever Usher has made of it."""

import asyncio
import signal
from contextlib import ExitStack

from tests.faults.proxy import refusal
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.objects import DEPLOYMENTS, JOBS

CLAIM_AFTER = 1


class Faults:
    def __init__(self, plane, controller_manager, redis, fleet, history, chance):
        self._plane, self._redis, self._fleet, self._history = plane, redis, fleet, history
        self._controller_manager, self._chance = controller_manager, chance

    def schedule(self, count):
        """Rounds in which each fault comes once, in any order."""
        faults = [
            self.kill_a_worker,
            self.kill_a_watcher,
            self.pause_a_worker,
            self.pause_a_watcher,
            self.flush_redis,
            self.restart_redis,
            self.fail_redis_over,
            self.restart_the_api_server,
            self.compact_etcd,
            self.answer_429,
            self.answer_500,
            self.lose_replies,
            self.delay_writes,
            self.silence_a_watch,
        ]
        rounds = range(count // len(faults) + 1)
        return [fault for _ in rounds for fault in self._chance.sample(faults, len(faults))][:count]

    async def kill_a_worker(self):
        self._chance.choice(self._fleet.workers).kill()

    async def kill_a_watcher(self):
        self._chance.choice(self._fleet.watchers).kill()

    async def pause_a_worker(self):
        await self._pause(self._fleet.workers)

    async def pause_a_watcher(self):
        await self._pause(self._fleet.watchers)

    async def flush_redis(self):
        primary, _ = await self._redis.roles()
        async with self._redis.client(primary) as client:
            await client.flushall()

    async def restart_redis(self):
        await self._redis.restart_primary()

    async def fail_redis_over(self):
        await self._redis.fail_over()

    async def restart_the_api_server(self):
        await self._plane.api_server.restart()
        # A controller whose watch missed the whole life of a pod that it made waits minutes to hear of it.
        await self._controller_manager.restart()

    async def compact_etcd(self):
        await self._history.compact()
        for proxy in self._fleet.proxies.values():
            proxy.cut_watches()

    async def answer_429(self):
        async def throttle(proxy, call):
            return refusal(429, retry_after=1)

        await self._meddle(throttle)

    async def answer_500(self):
        async def fail(proxy, call):
            return refusal(500)

        await self._meddle(fail)

    async def lose_replies(self):
        async def fail_afterwards(proxy, call):
            if call.method == "GET":
                return None
            await proxy.forward(call)
            return refusal(500)

        await self._meddle(fail_afterwards)

    async def delay_writes(self):
        """The write lands on a world that has moved on, as that of a worker paused at the worst moment."""

        async def delay(proxy, call):
            if call.method != "GET":
                await asyncio.sleep(3 * CLAIM_AFTER)

        await self._meddle(delay)

    async def silence_a_watch(self):
        resource = self._chance.choice([JOBS, DEPLOYMENTS, PODS, WORKLOADS])
        proxy = self._fleet.proxies[self._chance.choice(self._fleet.watchers)]
        await proxy.silence(resource)

    async def _pause(self, processes):
        process = self._chance.choice(processes)
        process.signal(signal.SIGSTOP)
        await asyncio.sleep(CLAIM_AFTER + self._chance.uniform(1, 2))
        process.signal(signal.SIGCONT)

    async def _meddle(self, meddle):
        """With every other request of every process, for a while."""
        with ExitStack() as stack:
            for proxy in self._fleet.proxies.values():

                async def rule(call, proxy=proxy):
                    return await meddle(proxy, call) if len(proxy.calls) % 2 else None

                stack.enter_context(proxy.ruled_by(rule))
            await asyncio.sleep(1.5)
