"""The coverage of each kind of interval, by simulation."""

from tests.benchmarks.measure import row
from tests.support.coverage import SIZES, STATISTICS, coverage


def rows(repeats):
    trials = 500 * repeats
    for statistic in STATISTICS:
        for questions in SIZES:
            what = f"Coverage of {statistic.__name__.replace('_', ' ')}, {questions} questions"
            yield row(what, 100 * coverage(statistic, questions, trials), "%", f"{trials} trials", at_least=92)
