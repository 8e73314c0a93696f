import json

import pytest

from tests.webhook.samples import a_review
from worker.sandbox.objects import a_job
from worker.unit.verdict import Verdict
from worker.webhook.review import LONGEST_MESSAGE, Malformed, decode_request, encode_response


def body(review):
    return json.dumps(review).encode()


MALFORMED = {
    "nothing": b"",
    "not JSON": b"{",
    "not UTF-8": body(a_review(a_job("?"))).replace(b"?", b"\xff"),
    "bottomless": body(a_review({"spec": "?"})).replace(b'"?"', b"[" * 100_000),
    "a list": b"[]",
    "another version": body(a_review(a_job()) | {"apiVersion": "admission.k8s.io/v1beta1"}),
    "no request": body(a_review(a_job()) | {"request": None}),
    "no uid": body(a_review(a_job(), uid="")),
    "no object": body(a_review(None)),
    "no old object": body(a_review(a_job(), operation="UPDATE")),
    "an object that is text": body(a_review("job")),
    "metadata that is a list": body(a_review({"metadata": []})),
    "a label that is a number": body(a_review(a_job(), a_job(labels={"a": 1}))),
}


@pytest.mark.parametrize("text", MALFORMED.values(), ids=list(MALFORMED))
def test_malformed(text):
    with pytest.raises(Malformed):
        decode_request(text)


@pytest.mark.parametrize(
    ("fields", "written"),
    [
        ({}, "jobs.batch"),
        ({"subResource": "status"}, None),
        ({"operation": "DELETE", "object": None}, None),
    ],
)
def test_only_writes_to_the_object_itself_count(fields, written):
    assert decode_request(body(a_review(a_job(), **fields))).written == written


def test_users_text_stays_on_one_short_line_and_a_refusal_carries_no_patch():
    verdict = Verdict([{"op": "remove", "path": "/spec"}], ["\x1b[2J" + "é" * 9000], ["a\nb\n"])
    response = json.loads(encode_response(decode_request(body(a_review(a_job()))), verdict))["response"]
    message = response.pop("status")["message"]
    assert response == {"uid": "review", "allowed": False, "warnings": ["a\\nb"]}
    assert message.isprintable()
    assert len(message.encode()) <= LONGEST_MESSAGE
