"""From `--redis-url` to a client. No error repeats the URL, which may hold a password."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import ConnectionPool, Redis, Sentinel
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError, ResponseError

from worker.errors import UsherError

SOCKET_SECONDS = 5  # It applies to blocking reads too, so it must outlast them.
SENTINEL_PORT = 26379
OLDEST_REDIS = 7  # XAUTOCLAIM came in 6.2, and gets past a deleted entry only from 7.0.

UNTOLD = "Redis answers, but does not tell its maxmemory-policy, which must be noeviction"
_FORMS = (
    "redis://[user:password@]host:port[/db], rediss://…, unix://… or redis+sentinel://host:port,…/name[/db]"
)
_SENTINEL_TLS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname")
# Redis names the user whom it refuses, and quotes a command that it does not know, be that a login.
# The Sentinel client goes on to print its connections.
_PRIVATE = re.compile(r"(?<=User) \S+(?= has no permissions)|, with args beginning with:.*| : .*", re.DOTALL)


class StreamError(UsherError):
    """Redis did not answer, or refused."""


def cause_of(error: Exception) -> str:
    return _PRIVATE.sub("", str(error)).rstrip(".")


@asynccontextmanager
async def connect(url: str | None) -> AsyncIterator[Redis]:
    """With no URL, a queue inside this process."""
    clients = [_embedded()] if url is None else _clients(url)
    try:
        try:
            await clients[0].ping()
        except (RedisError, OSError, TypeError) as error:  # A TypeError is an unknown option in the URL.
            raise _unusable(error) from None
        yield clients[0]
    finally:
        for client in clients:
            await client.aclose()


async def check_server(client: Redis) -> bool:
    """Raise for a Redis that is too old or evicts. False if it does not tell.

    It asks INFO, as managed services forbid CONFIG.
    """
    try:
        info = await client.info()
    except ResponseError:
        return False
    except (RedisError, OSError) as error:
        raise _unusable(error) from None
    version, policy = str(info.get("redis_version", "")), info.get("maxmemory_policy")
    if (major := version.partition(".")[0]).isdecimal() and int(major) < OLDEST_REDIS:
        raise StreamError(
            f"Redis {version} is too old for the stream commands that Usher sends. "
            f"Use Redis {OLDEST_REDIS} or later, or Valkey."
        )
    if policy not in (None, "noeviction"):
        raise StreamError(
            f"Redis may drop queued work: its maxmemory-policy is {policy}. "
            "Set it to noeviction, or give Usher a Redis of its own."
        )
    return policy is not None


def _unusable(error: Exception) -> StreamError:
    return StreamError(f"cannot use Redis: {cause_of(error)}. Check --redis-url, and that Redis is up.")


def _embedded() -> Redis:
    from fakeredis import FakeAsyncRedis, FakeServer  # Only `usher run` with no Redis pays for this import.

    return FakeAsyncRedis(server=FakeServer())


def _clients(url: str) -> list[Redis]:
    """The one to use, then any that it depends on."""
    try:
        parts = urlsplit(url)
        if parts.scheme != "unix" and "@" in parts.path + parts.fragment:
            raise ValueError  # A password with a bare / or #, whose beginning would pass for the address.
        if parts.scheme in ("redis+sentinel", "rediss+sentinel"):
            return _through_sentinel(url)
        return [Redis.from_pool(ConnectionPool(**_options(url)))]
    except (ValueError, TypeError):
        raise StreamError(
            f"--redis-url is not a Redis URL. Write it as {_FORMS}, with the password percent-encoded."
        ) from None


def _options(url: str) -> dict[str, Any]:
    options: dict[str, Any] = dict(parse_url(url))
    for shapes_replies in ("protocol", "legacy_responses", "decode_responses"):
        options.pop(shapes_replies, None)
    # Retries are tenacity's, where they are counted.
    return options | {
        "socket_timeout": SOCKET_SECONDS,
        "socket_connect_timeout": SOCKET_SECONDS,
        "retry": Retry(NoBackoff(), 0),
    }


def _through_sentinel(url: str) -> list[Redis]:
    parts = urlsplit(url)
    login, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not service or not all(address.hostname for address in addresses):
        raise ValueError
    options = _options(f"redis://{login}{at}primary/{database}?{parts.query}")
    del options["host"]
    options["ssl"] = parts.scheme.startswith("rediss")
    to_sentinels = {
        "username": options.pop("sentinel_username", None),
        "password": options.pop("sentinel_password", None),
        "socket_timeout": 1,
        "retry": options["retry"],
        **{name: options[name] for name in ("ssl", *_SENTINEL_TLS) if name in options},
    }
    sentinel: Any = Sentinel(
        [(address.hostname or "", address.port or SENTINEL_PORT) for address in addresses],
        sentinel_kwargs=to_sentinels,
    )
    return [sentinel.master_for(service, **options), *sentinel.sentinels]
