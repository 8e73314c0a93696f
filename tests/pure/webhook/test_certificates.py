import pytest

from worker.errors import UsherError
from worker.sandbox.pki import Authority
from worker.webhook.certificates import Certificates


@pytest.mark.parametrize("key", ["missing.key", "other.key", "serving.crt", "."])
def test_a_bad_pair_at_the_start_names_its_files(tmp_path, key):
    authority = Authority(tmp_path)
    serving, _ = authority.issue("serving"), authority.issue("other")
    with pytest.raises(UsherError, match=r"serving\.crt with the key .* a matching pair"):
        Certificates(serving.cert, tmp_path / key)
