import io
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import fastml
from fastml import ensemble
from fastml._trees.multiway.training import reweighed
from fastml.tree import (
    C45Classifier,
    C50Classifier,
    DecisionTreeClassifier,
    ID3Classifier,
    export_graphviz,
    export_rules,
    export_text,
)

from ..helpers import general_route
from . import naive_multiway as naive

KINDS = [ID3Classifier, C45Classifier, C50Classifier]
NOMINAL = [0, 1]
DAYS = pd.read_csv(
    io.StringIO("""outlook temperature humidity wind play
    sunny hot high weak no
    sunny hot high strong no
    overcast hot high weak yes
    rainy mild high weak yes
    rainy cool normal weak yes
    rainy cool normal strong no
    overcast cool normal strong yes
    sunny mild high weak no
    sunny cool normal weak yes
    rainy mild normal weak yes
    sunny mild normal strong yes
    overcast mild high strong yes
    overcast hot normal weak yes
    rainy mild high strong no"""),
    sep=r"\s+",
)
PLAY = DAYS.pop("play")
TEXTBOOK = """\
|--- outlook = overcast
|   |--- class: yes
|--- outlook = rainy
|   |--- wind = strong
|   |   |--- class: no
|   |--- wind = weak
|   |   |--- class: yes
|--- outlook = sunny
|   |--- humidity = high
|   |   |--- class: no
|   |--- humidity = normal
|   |   |--- class: yes
"""


def problem(seed, n_rows, gaps=0.0, n_classes=3, noise=0.6):
    """Return two columns of codes, one of few numbers and two of many, and their classes."""
    random = np.random.default_rng(seed)
    X = np.c_[random.integers([3, 7, 5], size=(n_rows, 3)), random.normal(size=(n_rows, 2))]
    score = X[:, 0] % 2 * X[:, 3] + (X[:, 1] % 3 - 1) * 0.7 + (X[:, 2] > 2)
    score += noise * random.normal(size=n_rows)
    y = np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score)
    return np.where(random.random(X.shape) < gaps, np.nan, X), y


@pytest.mark.parametrize("kind", KINDS)
def test_the_weather_gives_the_textbook_tree(kind):
    model = kind().fit(DAYS, PLAY)
    assert export_text(model) == TEXTBOOK
    assert (model.get_depth(), model.get_n_leaves(), model.score(DAYS, PLAY)) == (2, 5, 1)
    # Outlook gains 0.247 of the 0.940 bits.
    assert_allclose(model.feature_importances_, [0.262, 0, 0.369, 0.369], atol=1e-3)
    unsure = DAYS.iloc[[0, 0]].assign(outlook=[None, "snow"], wind="strong")
    assert_allclose(model.predict_proba(unsure)[:, 1], [4 / 14, 9 / 14])


def test_the_weather_in_numbers():
    humidity = [85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91]
    lines = export_rules(C45Classifier().fit(DAYS.assign(humidity=humidity), PLAY)).splitlines()
    assert lines[0] == "if outlook = overcast then yes (4 cases, 0 wrong)"
    assert lines[3:] == [
        "if outlook = sunny and humidity <= 77.50 then yes (2 cases, 0 wrong)",
        "if outlook = sunny and humidity > 77.50 then no (3 cases, 0 wrong)",
    ]


def assert_twins(model, twin, seed):
    queries = problem(seed + 100, 60, gaps=0.2)[0]
    expected = [[naive.share(twin, row, k) for k in model.classes_] for row in queries.tolist()]
    assert model.get_n_leaves() == naive.n_leaves(twin)
    assert_allclose(model.predict_proba(queries), expected, atol=1e-9)


@pytest.mark.parametrize("gaps", [0, 0.12])
def test_trees_are_their_naive_twins(gaps):
    raisings = []
    for seed in range(12):
        X, y = problem(seed, 40 + 7 * seed, gaps, n_classes := 2 + seed % 3)
        weights = np.random.default_rng(seed).uniform(1, 1 + 3 * (seed % 2), len(y))
        cases = list(zip(X.tolist(), y.tolist(), weights.tolist(), strict=True))
        if seed < 6:
            model = ID3Classifier(categorical_features=NOMINAL).fit(X, y, weights)
            assert_twins(model, naive.grow(cases, NOMINAL, 1, False, n_classes), seed)
        twin = naive.grow(cases, NOMINAL, 2, True, n_classes)
        for confidence in (None, 0.25, 0.02):
            model = C45Classifier(confidence=confidence, categorical_features=NOMINAL)
            pruned = naive.prune(twin, cases, confidence, raisings) if confidence else twin
            assert_twins(model.fit(X, y, weights), pruned, seed)
    assert raisings


@pytest.mark.parametrize("n_values", [3, 300, 9000])
def test_a_long_column_is_cut_at_its_best(n_values):
    random = np.random.default_rng(n_values)
    x = random.integers(n_values, size=5000)
    y = random.random(len(x)) < 0.3 + 0.4 * x / n_values
    cuts = np.unique(x)[:-1]
    counts = [np.bincount(x[y == k], minlength=n_values).cumsum() for k in (0, 1)]
    held = [
        sum(sum(own) * naive.entropy(own) for own in ([a, b], [(~y).sum() - a, y.sum() - b]))
        for a, b in zip(counts[0][cuts], counts[1][cuts], strict=True)
    ]
    shares = ID3Classifier(max_depth=1).fit(x[:, None], y).predict_proba(x[:, None])[:, 0]
    assert_array_equal(shares == shares[x.argmin()], x <= cuts[np.argmin(held)])


def test_id3_goes_on_where_nothing_is_gained_and_to_any_depth():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert ID3Classifier().fit(X, [0, 1, 1, 0], [0.1] * 4).predict(X).tolist() == [0, 1, 1, 0]
    x = np.arange(1500.0)[:, None]
    for model in (ID3Classifier(), C50Classifier(min_cases=1, rules=True)):
        model.fit(x, y := np.arange(len(x)) % 2, np.full(len(x), 1000))
        assert model.get_depth() == 1499
        assert len(export_text(model, max_depth=None).splitlines()) == 3 * 1499 + 1
        assert export_graphviz(model).count("->") == 2 * 1499
        assert model.score(x, y) == 1
    assert_allclose(ID3Classifier().fit(x, y).predict_proba([[np.nan]]), 0.5)


def test_a_column_of_names_is_not_split_on_and_rare_values_share_a_branch():
    X, y = problem(0, 400)
    table = pd.DataFrame(X).add_prefix("x").assign(name=np.arange(len(X)).astype(str))
    assert ID3Classifier().fit(table, y).feature_importances_[-1] == 0
    towns = pd.DataFrame({"town": ["big"] * 40 + [f"small {k}" for k in range(40)]})
    rules = export_rules(C45Classifier().fit(towns, [0] * 40 + [1] * 40))
    assert rules.endswith("if town = (other) then 1 (40 cases, 0 wrong)\n")


def test_all_the_categories_that_there_can_be():
    codes = np.arange(300).repeat(10)[:, None] * 1.0
    codes[::500] = np.nan
    model = C45Classifier(categorical_features=[0]).fit(codes, y := np.arange(3000) // 10 % 2)
    assert model.get_n_leaves() == 255
    is_kept = np.isin(codes[:, 0], model.categories_[0].astype(float))
    assert_array_equal(model.predict(codes)[is_kept], y[is_kept])


OPTIONS = [{"trials": 4}, {"rules": True}, {"trials": 3, "rules": True, "costs": {(0, 2): 4}}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_weights_threads_and_routes_change_nothing(options):
    X, y = problem(1, 1500, gaps=0.05)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    model = C50Classifier(categorical_features=NOMINAL, n_jobs=1, **options)
    few = model.fit(X, y, counts).predict_proba(X[:9]), model.predict(X[:9])
    with general_route():
        expected = model.predict_proba(X)
        assert_array_equal(few[0], expected[:9])
        assert_array_equal(few[1], model.predict(X[:9]))
    assert_array_equal(model.set_params(n_jobs=3).fit(X, y, counts).predict_proba(X), expected)
    assert_allclose(model.fit(X.repeat(counts, 0), y.repeat(counts)).predict_proba(X), expected)


@pytest.mark.parametrize("options", [*OPTIONS, {"winnow": True, "random_state": 0}], ids=str)
def test_sparse_rows_give_the_same_model(options):
    X, y = problem(2, 900, gaps=0.03)
    X = np.c_[0 * y, X * (np.abs(X) > 0.8), X[:, 3] > 2, y * (X[:, 4] < -1.5)]
    weights = np.arange(len(y)) % 3
    for model in (C50Classifier(**options), ID3Classifier()):
        expected = model.fit(X, y, weights).predict_proba(X)
        found = model.fit(sp.csr_array(X), y, weights).predict_proba(sp.csr_array(X))
        assert_allclose(found, expected, atol=1e-9)
    assert C50Classifier(**options).fit(sp.csr_array(X.shape), y).feature_importances_.sum() == 0


def read_rules(text, X):
    """Yield each printed rule's class and figures, and which rows meet each of its conditions."""
    for line in text.splitlines()[:-1]:
        tests, label, *figures = re.fullmatch(
            r"if (.*) then (\d) \((\d+) cases, (\d+) wrong, vote (.*)\)", line
        ).groups()
        signs = {"=": np.equal, "<=": np.less_equal, ">": np.greater}
        parts = (test.split() for test in tests.split(" and "))
        met = [signs[sign](X[:, int(name[-1])], float(value)) for name, sign, value in parts]
        yield int(label), *map(float, figures), np.array(met)


@pytest.mark.parametrize("seed", range(4))
def test_the_printed_rules_are_the_model_and_have_no_idle_condition(seed):
    X, y = problem(seed, 700 + seed, gaps=0.04 * seed)
    model = C50Classifier(rules=True, categorical_features=NOMINAL).fit(X, y)
    text, votes = export_rules(model, decimals=12), np.zeros((len(y), 3))
    for label, cover, errors, vote, met in read_rules(text, X):
        rows = met.all(axis=0)
        assert (cover, errors) == (rows.sum(), (y[rows] != label).sum())
        assert vote == pytest.approx((cover - errors + 1) / (cover + 2))
        for k in range(len(met) * (len(met) > 1)):
            wider = y[np.delete(met, k, axis=0).all(axis=0)]
            assert ((wider == label).sum() + 1) / (len(wider) + 2) < vote
        votes[rows, label] += vote
    expected = np.where(votes.any(axis=1), votes.argmax(axis=1), int(text.split()[-1]))
    assert_array_equal(model.predict(X), expected)
    assert len(text.splitlines()) < model.get_n_leaves()


def test_rules_untangle_a_disjunction():
    X = np.random.default_rng(0).integers(2, size=(400, 4))
    model = C50Classifier(rules=True).fit(X, y := X[:, 0] & X[:, 1] | X[:, 2] & X[:, 3])
    rules = read_rules(export_rules(model), X)
    assert [len(met) for label, *_, met in rules if label] == [2, 2]
    assert model.score(X, y) == 1
    assert export_rules(model.fit(X * 0, y)) == "otherwise 0\n"


@pytest.mark.parametrize("seed", range(3))
def test_global_pruning_costs_at_most_a_standard_error(seed):
    X, y = problem(seed, 3000)
    plain, thinned = C45Classifier().fit(X, y), C50Classifier().fit(X, y)
    assert export_rules(C50Classifier(global_pruning=False).fit(X, y)) == export_rules(plain)
    before, after = (1 - model.score(X, y) for model in (plain, thinned))
    assert before <= after <= before + np.sqrt(before * (1 - before) / len(y))
    assert thinned.get_n_leaves() < plain.get_n_leaves()


def test_boosting_helps_and_ends_at_a_perfect_tree():
    X = np.random.default_rng(0).normal(size=(3000, 6))
    y = X.sum(axis=1) > 0
    for rules in (False, True):
        one, ten = (C50Classifier(trials=n, rules=rules).fit(X[:999], y[:999]) for n in (1, 10))
        assert ten.score(X[999:], y[999:]) > one.score(X[999:], y[999:]) + 0.04
        assert export_rules(ten) == export_rules(one) != export_rules(ten, trial=9)
    assert C50Classifier(trials=10).fit(DAYS, PLAY).n_trials_ == 1
    following = reweighed(np.array([3.0, 9, 1, 3]), np.ones(4), np.arange(4) > 1)
    assert_allclose(following, [2.5, 7.5, 2, 4])


def test_winnowing_drops_noise_and_keeps_signal():
    X = np.random.default_rng(0).normal(size=(600, 40))
    y = (X[:, 5] > 0) & (X[:, 9] > -0.5) ^ (np.arange(600) % 25 == 0)
    model = C50Classifier(winnow=True, random_state=0).fit(X, y)
    assert model.support_[[5, 9]].all()
    assert model.support_.sum() < 8
    assert not model.feature_importances_[~model.support_].any()
    assert model.fit(X[:3], [0, 1, 2]).support_.all()


def test_costs_are_lowered_and_shares_stay_those_of_the_data():
    (X, y), costs = problem(0, 4000), np.array([[0, 1, 1], [8, 0, 8], [1, 2, 0]])
    plain, wary = (C50Classifier(costs=own).fit(X[:2000], y[:2000]) for own in (None, costs))
    paid = [costs[y[2000:], model.predict(X[2000:])].mean() for model in (plain, wary)]
    assert paid[1] < 0.75 * paid[0]
    assert_array_equal(wary.predict(X), (wary.predict_proba(X) @ costs).argmin(axis=1))
    stump = C50Classifier(costs={("no", "yes"): 5}).fit(np.zeros((14, 1)), PLAY)
    assert_allclose(stump.predict_proba([[0]]), [[5 / 14, 9 / 14]])
    assert export_text(stump, show_weights=True) == "|--- weights: [5.00, 9.00] class: no\n"


@pytest.mark.parametrize(
    "options",
    [
        {"costs": np.ones((2, 2))},
        {"costs": [[0, -1], [1, 0]]},
        {"costs": [[0, np.nan], [1, 0]]},
        {"costs": [[0, 0], [1, 0]]},
        {"costs": 1 - np.eye(3)},
        {"costs": {("yes", "maybe"): 2}},
        {"costs": {"yes": 2}},
        {"confidence": 0},
        {"confidence": 0.6},
        {"min_cases": 0},
        {"trials": 0},
        {"max_depth": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        C50Classifier(**options).fit(DAYS, PLAY)


def test_weights_of_any_size():
    X, y = problem(0, 300, gaps=0.2)
    weights = 10.0 ** np.random.default_rng(0).uniform(-320, 49, len(y))
    for model in (ID3Classifier(max_depth=9), C50Classifier(trials=3, rules=True, max_depth=9)):
        assert_allclose(model.fit(X, y, weights).predict_proba(X).sum(axis=1), 1)


def test_drawings_keep_names_as_text():
    table = pd.DataFrame({'a"<b>': ['x" ];', "y\n", "z\\&<="]})
    model = ID3Classifier().fit(table, [0, 1, 2])
    dot = export_graphviz(model, special_characters=True, filled=True)
    arrows = [line for line in dot.splitlines() if "->" in line]
    assert arrows == [
        r'0 -> 1 [label="x\" ];"] ;',
        r'0 -> 2 [label="y\\n"] ;',
        r'0 -> 3 [label="z\\&amp;<="] ;',
    ]
    assert r'0 [label="a\"<b>\nentropy = 1.585\nsamples = 3\n' in dot
    assert len(export_text(model).splitlines()) == 6
    with pytest.raises(ValueError, match="trial"):
        export_text(model, trial=1)
    with pytest.raises(ValueError, match="ID3Classifier"):
        export_rules(DecisionTreeClassifier().fit(table, [0, 1, 2]))


def test_they_serve_as_members():
    members = [(kind.__name__, kind()) for kind in KINDS]
    assert ensemble.VotingClassifier(members).fit(DAYS, PLAY).score(DAYS, PLAY) == 1
    X, y = problem(0, 300, gaps=0.1)
    stack = ensemble.StackingClassifier(members, DecisionTreeClassifier()).fit(X, y)
    for kind, member in zip(KINDS, stack.estimators_, strict=True):
        assert_array_equal(member.predict_proba(X), kind().fit(X, y).predict_proba(X))
    assert ensemble.BaggingClassifier(C45Classifier(), random_state=0).fit(X, y).score(X, y) > 0.6


@pytest.mark.parametrize("part", ["_trees", "_rules"])
def test_no_index_out_of_range_gets_into_a_file(part, tmp_path):
    model = C50Classifier(trials=2, rules=True).fit(*problem(0, 200))
    state = getattr(model, part)
    for name in (name for name, array in state.items() if array.dtype.kind == "i"):
        for place, value in [(0, -2), (-1, -2), (0, 10**6), (-1, 10**6)]:
            setattr(model, part, state | {name: state[name].copy()})
            getattr(model, part)[name][place] = value
            with pytest.raises(ValueError, match=name):
                fastml.save(model, tmp_path / "model")


@pytest.mark.parametrize("trials", [10, 30, 100])
def test_boosted_rules_for_a_rare_class_do_not_outvote_the_defaults(trials):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(6000, 3))
    y = 1.5 * X[:, 0] + rng.logistic(size=6000) > 3
    model = C50Classifier(rules=True, trials=trials).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.87


def test_a_table_of_costs_goes_by_its_labels():
    X, y, names = [[0]] * 10 + [[1]] * 10, ["well"] * 8 + ["ill"] * 12, ["well", "ill"]
    costs = pd.DataFrame([[0, 9], [1, 0]], names, names)
    assert C50Classifier(costs=costs).fit(X, y).predict([[0]]) == "well"
    with pytest.raises(ValueError, match="costs"):
        C50Classifier(costs=costs.add_prefix("un")).fit(X, y)
