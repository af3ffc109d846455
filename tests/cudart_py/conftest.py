import pytest

from tests.cudart_py.kernels import ADD, FILL


@pytest.fixture(scope="session", autouse=True)
def _loaded_kernels():
    """Loading waits for the device, so it must not happen while a test holds a stream."""
    FILL.as_ptr()
    ADD.as_ptr()
