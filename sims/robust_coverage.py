"""How large must a sample be before robust intervals reach their level?"""

import olssim

STUDY = {
    "parameters": {"n": [10, 25, 50, 100, 250, 1000]},
    "variables": {"x": "lognormal(0, 0.5)", "y": "1 + 2*x + normal(0, x)"},
    "model": "y ~ x",
    "estimators": {"ols": {"inference": ["classical", "hc0", "hc1", "hc2", "hc3", "hc4"]}},
}

if __name__ == "__main__":
    coverage = olssim.run(STUDY).summary.query("term == 'x' and measure == 'coverage'")
    print(coverage.pivot(index="n", columns="inference", values="value").round(3))
    print(f"\nMonte Carlo SEs are at most {coverage['mcse'].max():.3f}.")
