"""Whoever refuses a write, the values that it quotes are left out, and the field and the reason stay."""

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
        assert str(error).endswith("spec.podSets: Invalid value: field is immutable")


@pytest.mark.parametrize("value", VALUES[:2] + VALUES[3:])
def test_among_several_faults_only_a_scheduling_fields_string_stays(value):
    faults = f'[spec.nodeSelector: Invalid value: "a b": not a label, spec.env: Duplicate value: {value}]'
    message = ApiError(403, {"message": DENIED + faults}).message
    assert '"a b": not a label, spec.env: Duplicate value' in message
    assert "secret" not in message


def test_only_a_missing_permission_is_to_be_granted():
    assert "Grant" in str(ApiError(403, {"message": "jobs.batch is forbidden"}))
    assert "Grant" not in str(ApiError(403, {"message": DENIED + "no"}))
