"""Many samples of one scenario."""

from matplotlib.figure import Figure

from olssim.report.view import View
from olssim.runner.run import Settings, run_source
from olssim.study.config import read_source
from olssim.tools.explore.setting import Setting, check_affordable


def simulated(setting: Setting) -> View:
    check_affordable(setting.study())
    return View(run_source(read_source(setting.config()), None, Settings(jobs=1)))


def sampling_figure(view: View, term: str, theme: str) -> Figure:
    chosen = {} if term == view.term else {"term": term}
    return view.results.plot("distribution", theme=theme, **chosen)
