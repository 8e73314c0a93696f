import pytest

pytest.register_assert_rewrite("tests.pure.lifecycle.expected")
