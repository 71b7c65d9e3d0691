import pytest
from fake_checkout import Checkout


@pytest.fixture
def checkout(pytestconfig, tmp_path):
    return Checkout(pytestconfig.rootpath, tmp_path)
