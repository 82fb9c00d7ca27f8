import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastml.reinforcement import ContinuousTimeMDP, DynaQ

_RANDOM = np.random.default_rng(0)
RATES = _RANDOM.exponential(size=(5, 3, 5)) ** 2 * (1 - np.eye(5)[:, None])
GENERATORS = RATES - RATES.sum(axis=2, keepdims=True) * np.eye(5)[:, None]
R = _RANDOM.normal(size=(5, 3))
R[1, 2] = -np.inf
stores = pytest.mark.parametrize(
    "store", [np.asarray, lambda own: sparse.coo_array(own.reshape(-1, len(own)))]
)


def values_of(policy, discount_rate):
    own = np.arange(5), policy
    return np.linalg.solve(discount_rate * np.eye(5) - GENERATORS[own], R[own])


def optimum(discount_rate):
    policies = (list(own) for own in itertools.product(range(3), repeat=5) if own[1] != 2)
    return np.max([values_of(policy, discount_rate) for policy in policies], axis=0)


@pytest.mark.parametrize("discount_rate", [1e-3, 0.3, 1e4])
@pytest.mark.parametrize("rates", [RATES, GENERATORS, np.asfortranarray(GENERATORS)])
@stores
def test_it_finds_the_best_of_all_policies(discount_rate, rates, store):
    before, process = rates.copy(), ContinuousTimeMDP(store(rates), R, discount_rate)
    found, best = process.solve(tol=1e-8), optimum(discount_rate)
    assert np.abs(found.values - best).max() <= found.error_bound + 1e-11 * np.abs(best).max()
    assert_allclose(found.q, (R + RATES @ best) / (RATES.sum(axis=2) + discount_rate), atol=1e-7)
    assert_allclose(process.evaluate([0, 1, 2, 0, 1]), values_of([0, 1, 2, 0, 1], discount_rate))
    assert_array_equal(rates, before)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_time_changes_nothing(unit):
    found = ContinuousTimeMDP(RATES * unit, R * unit, 0.3 * unit).solve(tol=1e-10)
    assert_allclose(found.values, optimum(0.3), atol=1e-9)


def test_slight_discounting_is_not_lost_in_rounding():
    found = ContinuousTimeMDP(RATES, np.ones((5, 3)), 1e-10).evaluate([0] * 5)
    assert_allclose(found, 1e10, rtol=1e-12)


@stores
def test_without_discounting_a_cost_of_time_gives_the_time_to_the_end(store):
    rates = np.zeros((4, 2, 4))
    rates[[1, 2, 3], 0, [0, 1, 2]], rates[0] = [1, 2, 4], np.nan
    found = ContinuousTimeMDP(store(rates), -np.ones((4, 2)), 0, terminal=[0]).solve()
    assert_allclose(found.q, [[0, 0], [-1, -np.inf], [-1.5, -np.inf], [-1.75, -np.inf]])
    assert_allclose(ContinuousTimeMDP([[[0]]], [[3]], 0.5).solve().values, [6])


@pytest.mark.kernel
@stores
@pytest.mark.parametrize(("n_states", "dtype"), [(7, "f8"), (8, "f4"), (9, "i2"), (300, "f8")])
def test_the_ticks_follow_their_naive_twin(store, n_states, dtype):
    random, states = np.random.default_rng(n_states), np.arange(n_states)
    rates, rewards = random.integers(4, size=(n_states, 9, n_states)), random.random((n_states, 9))
    process, policy = ContinuousTimeMDP(store(rates.astype(dtype)), rewards, 2), states % 9
    taken = rates[states, policy]
    expected = np.linalg.solve(np.diag(2 + taken.sum(axis=1)) - taken, rewards[states, policy])
    assert_allclose(process.evaluate(policy), expected, rtol=1e-10)


@stores
def test_an_agent_acts_on_the_ticks(store):
    process = ContinuousTimeMDP(store(RATES), R, 0.3)
    found = process.evaluate(DynaQ(random_state=0).fit(process).policy_)
    assert_allclose(found, optimum(0.3), atol=0.02)


def test_bad_input_is_named():
    for value in (-1, np.nan, np.inf):
        (rates := RATES.copy())[3, 1, 0] = value
        for stored in (rates, sparse.csr_array(rates.reshape(15, 5))):
            with pytest.raises(ValueError, match=r"rates has .* state 3 and action 1"):
                ContinuousTimeMDP(stored, R, 0.1)
    with pytest.raises(ValueError, match="rates must be real numbers of shape"):
        ContinuousTimeMDP(RATES[1:], R, 0.1)
    for discount_rate in (-1, np.nan, np.inf, 1e-20, "none"):
        with pytest.raises(ValueError, match="discount_rate"):
            ContinuousTimeMDP(RATES, R, discount_rate)
