import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data():
    """Sixty rows under labels of their own, of which two have gaps."""
    rng = np.random.default_rng(5)
    x, z, u = rng.normal(size=(3, 60))
    frame = pd.DataFrame(
        {
            "x": x + u,
            "z": z + x,
            "u": u,
            "w": rng.uniform(0.5, 3, 60),
            "town": rng.choice(["Oslo", "Bern", "Rome"], 60),
            "g": np.arange(60) % 10,
            "y": 1 + x + rng.normal(size=60),
        },
        index=np.arange(60)[::-1] + 100,
    )
    frame.loc[103, "x"] = frame.loc[107, "y"] = np.nan
    return frame
