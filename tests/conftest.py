import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Unfinished studies of the user's own must not be resumed here, nor ours left for them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POINTPOST_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
