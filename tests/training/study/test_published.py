"""The L16 arrays and their ANOVA, as William et al. print them (Appl. Sci. 2023, 13, 8206)."""

import numpy as np
import pytest

from fluxglow_training.study.mfl.anova import Setting, anova, fitted
from fluxglow_training.study.mfl.decision import deng, desirability
from fluxglow_training.study.mfl.taguchi import LEVELS, l16

# Selection, model, features; R² and RMSE, each for training and then test; Deng's value.
ARRAYS = {
    "length": """
        FS  DT  15 0.2619 0.3737 0.9684 1.4000 0.4569
        FS  DT  17 0.1998 0.4572 1.0000 1.3000 0.4771
        MIS DT  19 0.6100 0.1434 1.0278 1.6440 0.4879
        MIS DT  21 0.5940 0.1429 1.0282 1.6446 0.5040
        FS  LiR 15 0.9596 0.6091 0.2346 1.2090 0.4434
        FS  LiR 17 0.9592 0.6209 0.2389 1.1815 0.4616
        MIS LiR 19 0.9221 0.6109 0.3917 1.1977 0.4643
        MIS LiR 21 0.9078 0.5437 0.4225 1.2860 0.4248
        MIS LoR 15 0.6002 0.1449 0.8200 1.6425 0.5484
        MIS LoR 17 0.6120 0.1441 0.8150 1.6433 0.5360
        FS  LoR 19 0.5860 0.1434 0.8008 1.6441 0.5324
        FS  LoR 21 0.3960 0.1430 0.8400 1.6445 0.5408
        MIS XGB 15 0.8652 0.8646 0.4410 0.6942 0.6073
        MIS XGB 17 0.8757 0.8705 0.4055 0.6869 0.6444
        FS  XGB 19 1.0000 0.5988 0.0005 1.1801 0.6263
        FS  XGB 21 1.0000 0.5841 0.0006 1.2013 0.6326
    """,
    "depth": """
        FS  ABR 15 0.7741 0.0441 1.3924 3.0091 0.3319
        FS  ABR 17 0.8537 0.1680 1.2802 3.3972 0.4154
        MIS ABR 19 0.8699 0.0221 1.1833 3.1780 0.3480
        MIS ABR 21 0.9154 0.0446 0.9110 3.2148 0.3941
        FS  LiR 15 0.5956 0.3609 1.8665 3.5540 0.4292
        FS  LiR 17 0.6049 0.2698 1.8390 3.3689 0.3965
        MIS LiR 19 0.6883 0.4080 1.6204 3.6648 0.4693
        MIS LiR 21 0.7274 0.2882 1.5332 3.5175 0.4361
        MIS RF  15 0.9207 0.0444 0.8105 3.1208 0.4061
        MIS RF  17 0.9228 0.0584 0.7603 3.0285 0.4208
        FS  RF  19 0.9330 0.0469 0.6982 3.2378 0.4224
        FS  RF  21 0.9412 0.0455 0.6224 3.0668 0.4325
        MIS XGB 15 1.0000 0.4452 0.0006 3.6458 0.6737
        MIS XGB 17 1.0000 0.4829 0.0005 3.7246 0.6806
        FS  XGB 19 1.0000 0.5153 0.0006 3.9049 0.6836
        FS  XGB 21 1.0000 0.4663 0.0004 3.7602 0.6761
    """,
    "width": """
        FS  ABR 15 0.8447 0.2031 0.1349 0.3008 0.4569
        FS  ABR 17 0.8633 0.2435 0.1240 0.2896 0.4771
        MIS ABR 19 0.8573 0.3026 0.1271 0.2798 0.4879
        MIS ABR 21 0.8789 0.3411 0.1191 0.2724 0.5040
        FS  LiR 15 0.6983 0.3227 0.1795 0.2604 0.4434
        FS  LiR 17 0.7047 0.3961 0.1781 0.2391 0.4616
        MIS LiR 19 0.7382 0.3611 0.1663 0.2561 0.4643
        MIS LiR 21 0.7632 0.1582 0.1518 0.2909 0.4248
        MIS RF  17 0.9351 0.3889 0.0820 0.2648 0.5484
        MIS RF  19 0.9361 0.3163 0.0800 0.2822 0.5360
        FS  RF  19 0.9328 0.2949 0.0800 0.2665 0.5324
        FS  RF  21 0.9337 0.3332 0.0793 0.2635 0.5408
        MIS XGB 15 1.0000 0.1967 0.0006 0.2825 0.6073
        MIS XGB 17 1.0000 0.4196 0.0006 0.2440 0.6444
        FS  XGB 19 1.0000 0.3050 0.0005 0.2688 0.6263
        FS  XGB 21 1.0000 0.3386 0.0006 0.2570 0.6326
    """,
}
# Source, degrees of freedom, and for each response the adjusted sum of squares, F and p.
ANOVA = {
    "length": """
        Regression 13  1.0433 31.94 0.031  1.0445 2780.6 0  1.9731 711.9 0.001  1.5092 1722.12 0.001
        NoF         1  0.0008 0.33 0.625  0.0033 113.42 0.009  0.0002 0.73 0.482  0.0057 83.76 0.012
        FSM         1  0.0001 0.05 0.848  0.0000 0.47 0.564  0.0005 2.23 0.274  0.0000 0.15 0.734
        MLM         3  0.0051 0.67 0.645  0.0057 65.8 0.015  0.0057 8.87 0.103  0.0063 31.21 0.031
        NoF*NoF     1  0.0020 0.81 0.464  0.0021 72.58 0.013  0.0004 1.65 0.327  0.0037 55.46 0.018
        NoF*FSM     1  0.0037 1.49 0.347  0.0013 44.06 0.022  0.0005 2.09 0.285  0.0022 32.84 0.029
        NoF*MLM     3  0.0053 0.7 0.632  0.0025 28.74 0.034  0.0009 1.4 0.441  0.0034 16.88 0.056
        FSM*MLM     3  0.0414 5.49 0.158  0.0394 454.09 0.002  0.0179 27.95 0.035  0.0778 384.54 0.003
        Error       2  0.0050 - -  0.0001 - -  0.0004 - -  0.0001 - -
        Total      15  1.0484 - -  1.0446 - -  1.9735 - -  1.5093 - -
    """,
    "depth": """
        Regression 13  0.29005 87.17 0.011  0.54741 65.07 0.015  6.58227 753.53 0.001  1.22728 8.76 0.107
        NoF         1  0.00018 0.7 0.491  0.00530 8.2 0.103  0.00054 0.81 0.463  0.03826 3.55 0.2
        FSM         1  0.00001 0.02 0.893  0.00028 0.44 0.577  0.00329 4.9 0.157  0.00192 0.18 0.714
        MLM         3  0.00416 5.42 0.16  0.02247 11.57 0.081  0.05840 28.97 0.034  0.10052 3.11 0.253
        NoF*NoF     1  0.00000 0 0.983  0.00336 5.2 0.15  0.00377 5.6 0.142  0.02372 2.2 0.276
        NoF*FSM     1  0.00001 0.03 0.884  0.00005 0.08 0.809  0.00236 3.51 0.202  0.00001 0 0.981
        NoF*MLM     3  0.00241 3.14 0.251  0.01630 8.39 0.108  0.01977 9.81 0.094  0.08768 2.71 0.281
        FSM*MLM     3  0.00113 1.47 0.429  0.02182 11.24 0.083  0.00680 3.37 0.237  0.09859 3.05 0.257
        Error       2  0.00051 - -  0.00129 - -  0.00134 - -  0.02154 - -
        Total      15  0.29057 - -  0.54870 - -  6.58361 - -  1.24882 - -
    """,
    "width": """
        Regression 13  0.16896 835.7 0.001  0.06584 0.6 0.773  0.06290 298.85 0.003  0.00383 1.15 0.556
        NoF         1  0.00000 0.19 0.703  0.01402 1.66 0.326  0.00000 0.02 0.896  0.00049 1.93 0.299
        FSM         1  0.00005 3.43 0.205  0.00126 0.15 0.736  0.00002 0.91 0.442  0.00011 0.42 0.584
        MLM         3  0.00149 31.84 0.031  0.02175 0.86 0.577  0.00045 9.18 0.1  0.00073 0.95 0.55
        NoF*NoF     1  0.00003 1.79 0.313  0.01175 1.39 0.359  0.00001 0.3 0.637  0.00038 1.5 0.346
        NoF*FSM     1  0.00002 1.38 0.36  0.00118 0.14 0.744  0.00001 0.41 0.589  0.00011 0.44 0.576
        NoF*MLM     3  0.00033 7.13 0.126  0.01897 0.75 0.615  0.00007 1.45 0.434  0.00059 0.78 0.606
        FSM*MLM     3  0.00020 4.28 0.195  0.00723 0.29 0.836  0.00003 0.62 0.666  0.00056 0.73 0.624
        Error       2  0.00003 - -  0.01686 - -  0.00003 - -  0.00051 - -
        Total      15  0.16899 - -  0.08270 - -  0.06294 - -  0.00434 - -
    """,
}


def words(table):
    return [line.split() for line in table.strip().splitlines()]


def published(dimension):
    rows = words(ARRAYS[dimension])
    numbers = np.array([row[3:] for row in rows], dtype=float)
    return [Setting(row[0], row[1], int(row[2])) for row in rows], numbers[:, :4], numbers[:, 4]


@pytest.mark.parametrize("dimension", ["depth", "width"])
def test_deng_values_to_four_decimals(dimension):
    _, responses, values = published(dimension)
    assert deng(responses).round(4).tolist() == values.tolist()


def test_table_4_prints_the_deng_values_of_width_and_its_true_winner_is_row_15():
    _, responses, printed = published("length")
    assert printed.tolist() == published("width")[2].tolist()
    assert deng(responses)[12:].round(4).tolist() == [0.6074, 0.6170, 0.6542, 0.6505]


def test_deng_can_reward_a_worse_test_error():
    _, responses, _ = published("depth")
    rewarded = 0
    for row in range(16):
        worse = responses.copy()
        worse[row, 3] *= 1.01
        rewarded += deng(worse)[row] > deng(responses)[row]
    assert rewarded


@pytest.mark.parametrize("dimension", ARRAYS)
@pytest.mark.parametrize("response", range(4))
def test_anova(dimension, response):
    settings, responses, _ = published(dimension)
    for source, row in zip(anova(settings, responses[:, response]), words(ANOVA[dimension]), strict=True):
        ss, f, p = row[2 + 3 * response :][:3]
        assert (source.name, source.df) == (row[0], int(row[1]))
        assert source.adj_ss == pytest.approx(float(ss), abs=2e-4)
        assert source.f == (None if f == "-" else pytest.approx(float(f), rel=0.02, abs=0.02))
        assert source.p == (None if p == "-" else pytest.approx(float(p), abs=0.006))


def test_anova_of_a_constant_response_tests_nothing():
    assert {source.p for source in anova(l16(LEVELS["depth"]), np.ones(16))} == {None}


@pytest.mark.parametrize("dimension", ["length", "depth"])  # Table A5 misprints two feature counts
def test_our_array_is_the_papers(dimension):
    assert l16(LEVELS[dimension]) == published(dimension)[0]


def test_fitted_responses_are_near_those_of_table_7():
    settings, responses, _ = published("length")
    [fit] = fitted(settings, responses, [Setting("MIS", "XGB", 17)])
    assert fit == pytest.approx([0.8906, 0.8759, 0.3879, 0.6553], abs=0.04)


def test_desirability_is_the_geometric_mean_of_places_between_worst_and_best():
    observed = np.array([[0.0, 0, 2, 2], [1, 1, 0, 0]])
    rows = np.array([[2.0, 1, 0, 0], [0.5, 0.5, 1, 1], [1, 1, 0, 3], [1, 0.25, 1.5, 0]])
    assert desirability(rows, observed) == pytest.approx([1, 0.5, 0, 0.5])
