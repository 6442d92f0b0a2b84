"""How often each kind of 95% interval holds the truth, and how often it finds a real difference."""

from tests.benchmarks.measure import row
from tests.support.coverage import DIFFERENCES, SIZES, STATISTICS, simulate


def rows(repeats):
    trials = 500 * repeats
    for statistic in dict.fromkeys(STATISTICS + DIFFERENCES):
        for questions in SIZES:
            found = simulate(statistic, questions, trials)
            what = f"Coverage of {statistic.__name__.replace('_', ' ')}, {questions} questions"
            power = f"; power {100 * found.power:.0f}%" if statistic in DIFFERENCES else ""
            goal = 92 if statistic in STATISTICS else None
            yield row(what, 100 * found.coverage, "%", f"{trials} trials{power}", at_least=goal)
