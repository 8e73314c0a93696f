import pytest

from tests.lifecycle.story import Story


@pytest.fixture(scope="module")
async def usher(start_usher, redis_url):
    async with start_usher("run", "--redis-url", redis_url, "--label-keys-to-copy", "team") as usher:
        yield usher


@pytest.fixture
def submit(usher, kube, namespace, scheduler):
    """Creates a Job, and returns its story."""

    async def submit(job):
        return await Story.begin(kube, scheduler, namespace, job)

    return submit
