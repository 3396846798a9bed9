import pytest

from gpu_impl.guarded import DeviceUnavailable, open_device


@pytest.fixture(scope="session")
def host():
    return open_device("host")


@pytest.fixture(scope="session")
def gpu():
    try:
        return open_device("cupy")
    except DeviceUnavailable as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def cupy(gpu):
    import cupy

    return cupy


@pytest.fixture(params=["host", "gpu"])
def device(request):
    return request.getfixturevalue(request.param)
