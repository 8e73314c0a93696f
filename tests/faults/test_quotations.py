"""Whoever refuses a write, the values that it quotes are left out, and the field and the reason stay."""

import traceback

import pytest

from worker.kube.errors import ApiError

DENIED = 'admission webhook "check.example.com" denied the request: '
VALUES = [
    '"secret"',
    r'"a \" and: secret"',
    '[{"env":[{"name":"A","value":"}]: secret"}]}]',
    '{"args":["secret"]}',
    '[]v1.EnvVar{v1.EnvVar{Name:"A", Value:"secret"}}',
    '&v1.PodSpec{Args:[]string{"secret"}}',
    'map[string]interface {}{"a":"secret"}',
]


@pytest.mark.parametrize("value", VALUES)
def test_in_a_cause_and_in_a_denial(value):
    message = f"Invalid value: {value}: field is immutable"
    invalid = {"reason": "Invalid", "details": {"causes": [{"field": "spec.podSets", "message": message}]}}
    denial = {"message": f"{DENIED}spec.podSets: {message}"}
    for error in (ApiError(422, invalid), ApiError(403, denial), ApiError(400, denial)):
        assert error.for_event.endswith("spec.podSets: Invalid value: field is immutable")


@pytest.mark.parametrize("value", VALUES[:2] + VALUES[3:])
def test_among_several_faults_only_a_scheduling_fields_string_stays(value):
    faults = f'[spec.nodeSelector: Invalid value: "a b": not a label, spec.env: Duplicate value: {value}]'
    message = ApiError(403, {"message": DENIED + faults}).message
    assert '"a b": not a label, spec.env: Duplicate value' in message
    assert "secret" not in message


def test_only_a_missing_permission_is_to_be_granted():
    assert "Grant" in str(ApiError(403, {"message": "jobs.batch is forbidden"}))
    assert "Grant" not in str(ApiError(403, {"message": DENIED + "no"}))


@pytest.mark.parametrize(
    ("before", "refusal"),
    [
        ("", DENIED.removesuffix(": ")),
        ("Internal error occurred: ", 'failed calling webhook "check.example.com"'),
        ("", "conversion webhook for ray.io/v1, Kind=RayJob failed"),
        ('jobs.batch "a" is forbidden: ', "ValidatingAdmissionPolicy 'p' with binding 'b' denied request"),
        ('jobs.batch "a" is forbidden: ', "ValidatingAdmissionPolicy 'p' denied request"),
        ("", "policy 'p' with binding 'b' denied request"),
        ("", 'policy "p" denied request'),
    ],
)
@pytest.mark.parametrize("causes", [[], [{"field": "spec.hunter2", "message": "hunter2 is weak"}]])
def test_a_refusers_words_are_for_the_event_alone(before, refusal, causes):
    message = f'{before}{refusal}: hunter2 is weak, and admission webhook "hunter2" denied the request'
    error = ApiError(422, {"reason": "Invalid", "message": message, "details": {"causes": causes}})
    logged = "".join(traceback.format_exception(error)) + repr(error)
    assert refusal in logged
    assert "hunter2" not in logged
    assert refusal in error.for_event
    assert "hunter2 is weak" in error.for_event
