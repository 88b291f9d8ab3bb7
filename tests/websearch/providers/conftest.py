import pytest

from websearch.errors import SearchFailedError
from websearch.gateway import SearchQuery


@pytest.fixture
def run_search(lense, load_gateway):
    return lambda text="harbour news", **options: lense.run_coroutine(
        load_gateway().search_web(SearchQuery(text, **options))
    )


@pytest.fixture
def get_failure(run_search):
    def get_search_error(*arguments, **options):
        with pytest.raises(SearchFailedError) as raised:
            run_search(*arguments, **options)
        return raised.value

    return get_search_error
