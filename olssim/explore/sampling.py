"""Many samples of one scenario."""

import warnings

from matplotlib.figure import Figure

import olssim
from olssim.explore.setting import Setting, check_affordable
from olssim.report.view import View


def simulated(setting: Setting) -> View:
    check_affordable(setting.study())
    # A parameter that only another case uses is no slip.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*nothing uses")
        return View(olssim.run(setting.config(), out=None, jobs=1))


def terms_of(view: View) -> list[str]:
    return list(dict.fromkeys(term for fit in view.scenarios[0].fits for term in fit.terms))


def sampling_figure(view: View, term: str, theme: str) -> Figure:
    chosen = {} if term == view.term else {"term": term}
    return view.results.plot("distribution", theme=theme, **chosen)
