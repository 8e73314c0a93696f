"""A listing holds a bounded number of bytes at once, whatever the size of its objects."""

import msgspec
import pytest

from worker.kube.client import PAGE_BYTES, Kube
from worker.kube.resources import JOBS
from worker.kube.transport import Reply, TooLong


class Listing:
    """A transport that serves Jobs of these sizes."""

    def __init__(self, sizes):
        self.sizes, self.served, self.cut_off = sizes, [], 0

    async def send(self, request):
        assert request.params["labelSelector"] == "a=b"
        first = int(request.params.get("continue", 0))
        end = min(first + int(request.params["limit"]), len(self.sizes))
        if request.most_bytes and sum(self.sizes[first:end]) > request.most_bytes:
            self.cut_off += 1
            raise TooLong
        items = [{"number": number, "pad": "x" * self.sizes[number]} for number in range(first, end)]
        self.served.append(self.sizes[first:end])
        metadata = {"continue": str(end) if end < len(self.sizes) else ""}
        return Reply(200, msgspec.json.encode({"metadata": metadata, "items": items}))


async def listed(sizes):
    listing = Listing(sizes)
    pages = Kube(listing).pages(JOBS, labels="a=b")
    assert [job["number"] async for page in pages for job in page["items"]] == list(range(len(sizes)))
    return listing


async def test_small_objects_come_in_full_pages():
    assert list(map(len, (await listed([4000] * 600)).served)) == [250, 250, 100]


@pytest.mark.parametrize(
    "sizes",
    [[500_000] * 60, [100] * 300 + [500_000] * 30 + [100] * 300, [1_500_000, 100] * 10],
    ids=["large", "large among small", "by turns"],
)
async def test_no_page_is_longer_than_the_limit_and_few_are_wasted(sizes):
    listing = await listed(sizes)
    assert max(map(sum, listing.served)) <= PAGE_BYTES
    assert 1 <= listing.cut_off <= 4


async def test_pages_grow_again_after_the_large_objects():
    assert len((await listed([500_000] * 10 + [100] * 1000)).served[-2]) == 250


async def test_one_object_is_listed_however_large():
    assert (await listed([2 * PAGE_BYTES, 100])).served == [[2 * PAGE_BYTES], [100]]
