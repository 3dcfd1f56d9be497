from collections import Counter

import olssim
from olssim.results.store import Store


def test_a_wide_study_s_parts_are_not_opened_for_every_column(tmp_path, monkeypatch):
    opened, read = Counter(), Store.read

    def counted(store, part, columns=None):
        opened[part] += 1
        return read(store, part, columns)

    monkeypatch.setattr(Store, "read", counted)
    monkeypatch.setattr("olssim.results.replications.WHOLE_CELLS", 2000)
    names = [f"x{j}" for j in range(40)]
    study = {
        "parameters": {"n": 60},
        "variables": dict.fromkeys([*names, "y"], "normal()"),
        "model": "y ~ " + " + ".join(names),
        "replications": 100,
    }
    olssim.run(study, out=tmp_path / "wide", jobs=1)
    assert 0 < max(opened.values()) < len(names)
