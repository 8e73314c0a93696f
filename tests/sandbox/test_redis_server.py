from redis.asyncio import Redis

from worker.sandbox.redis_server import redis_server


async def test_a_restart_keeps_the_port_and_the_arguments_but_no_data():
    async with redis_server("--requirepass", "secret") as server:
        async with Redis.from_url(server.url, password="secret") as client:
            await client.set("key", "value")
        await server.restart()
        async with Redis.from_url(server.url, password="secret") as client:
            assert await client.get("key") is None
            assert (await client.info())["process_id"] == server.pid
