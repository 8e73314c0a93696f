import os
import shutil

import pytest


@pytest.fixture(scope="session")
def program():
    def find(name):
        if not (path := shutil.which(name)):
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"{name} is not on PATH. Debian's package prometheus has it.")
        return path

    return find
