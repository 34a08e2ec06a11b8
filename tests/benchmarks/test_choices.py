from benchmarks import choices


def test_the_quick_version_scores_every_alternative(capsys, monkeypatch):
    monkeypatch.setattr(choices, "MAPS", ("two-room",))
    choices.main(quick=True)
    rows = [line for line in capsys.readouterr().out.splitlines() if line.endswith(") |")]
    assert len(rows) == sum(map(len, choices.CHOICES.values()))
    assert not any("–" in row for row in rows)
