import pytest

from benchmarks.options import REPOSITORY, destinations


@pytest.mark.parametrize("quick", [False, True])
def test_only_a_full_run_with_no_folder_writes_in_docs(quick, tmp_path):
    assert (destinations(quick, None)[1] == REPOSITORY / "docs/results") is not quick
    cache, pages = destinations(quick, tmp_path)
    assert cache.root == pages == tmp_path
