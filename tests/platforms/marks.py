import pytest

from cudart_py.installation import emulated_traits


def skip_if_emulating(reason, trait=""):
    """For a test of what the real device has. Any trait that starts with ``trait`` skips it."""
    is_emulated = any(name.startswith(trait) for name in emulated_traits())
    return pytest.mark.skipif(is_emulated, reason=f"CUDART_PY_EMULATE is set: {reason}")
