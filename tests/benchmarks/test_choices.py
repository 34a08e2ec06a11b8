from benchmarks import choices


def test_the_quick_version_scores_every_alternative(tmp_path):
    choices.main(quick=True, out=tmp_path)
    page = (tmp_path / "choices.md").read_text(encoding="utf-8")
    rows = [line for line in page.splitlines() if line.endswith(") |")]
    assert len(rows) == sum(map(len, choices.CHOICES.values()))
    assert not any("–" in row for row in rows)
