import pytest

from boojum_gpu.fields import BabyBear, KoalaBear


@pytest.fixture(params=[BabyBear, KoalaBear], ids=lambda field: field.NAME)
def field(request):
    return request.param
