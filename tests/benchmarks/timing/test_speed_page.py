from dataclasses import asdict
from pkgutil import resolve_name

import pytest

from benchmarks import speed
from benchmarks.timing.findings import Findings
from benchmarks.timing.measures import Cost, whole_process


def test_a_whole_process_counts_its_setup_and_the_memory_that_its_code_takes():
    timed = whole_process("result = len(b'x' * 200 * 2**20)", "import time; time.sleep(0.3)")
    assert timed.result == 200 * 2**20
    assert timed.seconds > timed.code_seconds + 0.3
    assert timed.code_megabytes == pytest.approx(200, abs=10)


def test_a_miss_is_reported_to_the_command_and_its_bound_stays_off_the_page():
    found = Findings()
    found.beside("A time", 2, "a peer", 3, least=7)
    found.beside("A rate", 30, "a peer", 3, least=7, unit="/s")
    found.tenfold("Some work", Cost(1, 10), Cost(9, 130))
    assert found.misses == [
        "A time: speed over a peer is 1.5×, past its bound of 7×",
        "Some work, tenfold: memory is 13×, past its bound of 12×",
    ]
    part = asdict(found) | {"seconds": 60, "commit": "c", "machine": "m", "versions": "v"}
    page = speed.page({"datasets": part}, "1")
    assert "| A time | 2 s | a peer | 3 s | 1.5× |" in page
    assert "| A rate | 30/s | a peer | 3/s | 10× |" in page
    assert "| Some work | 1 s | 9 s | 9× | 13× |" in page
    assert "7×" not in page and "12×" not in page


def test_every_part_exists_and_has_a_place_on_the_page():
    for function in speed.PARTS.values():
        assert callable(resolve_name(f"benchmarks.timing.{function}"))
    template = (speed.REPOSITORY / "benchmarks/timing/page.md.jinja").read_text("utf-8")
    assert all(f'part("{name}"' in template for name in speed.PARTS)
