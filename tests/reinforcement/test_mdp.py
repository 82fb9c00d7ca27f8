import itertools
import pickle

import gymnasium
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastml.reinforcement import MDP
from fastml.reinforcement._bands import Bands
from fastml.reinforcement._evaluation import chain_of

METHODS = ["auto", "value_iteration", "policy_iteration", "modified_policy_iteration"]


def random_process(n_states, n_actions, seed=0, density=1.0):
    random = np.random.default_rng(seed)
    P = random.random((n_states, n_actions, n_states)) ** 4
    P *= (random.random(P.shape) < density) | (P.max(axis=2, keepdims=True) == P)
    R = random.normal(size=(n_states, n_actions))
    R[:, 1:][random.random((n_states, n_actions - 1)) < 0.2] = -np.inf
    return P / P.sum(axis=2, keepdims=True), R


def flat(P):
    return sp.csr_array(P.reshape(-1, P.shape[2]))


def naive_values(P, R, discount, policy):
    states = np.arange(len(R))
    return np.linalg.solve(np.eye(len(R)) - discount * P[states, policy], R[states, policy])


def exact_optimum(P, R, discount):
    """Return the values by policy iteration with elimination. P is sparse."""
    policy, firsts = R.argmax(axis=1), np.arange(len(R)) * R.shape[1]
    while True:
        matrix = sp.eye_array(len(R)) - discount * P[firsts + policy]
        values = sp.linalg.spsolve(matrix.tocsc(), R.take(firsts + policy))
        q = R + discount * (P @ values).reshape(R.shape)
        if not (gains := q.max(axis=1) > q.take(firsts + policy) + 1e-11).any():
            return values
        policy = np.where(gains, q.argmax(axis=1), policy)


def grid(height, width, order=None):
    """Return a slippery grid with costs, whose last state is free and absorbing."""
    i, j = np.divmod(np.arange(height * width), width)
    moves = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    near = np.transpose(
        [(i + a).clip(0, height - 1) * width + (j + b).clip(0, width - 1) for a, b in moves]
    )
    successors = near[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4]
    R = -np.random.default_rng(0).random((len(i), 4))
    successors[-1], R[-1] = len(i) - 1, 0
    if order is not None:
        successors, R = np.argsort(order)[successors][order], R[order]
    places = np.arange(R.size).repeat(3), successors.ravel()
    return sp.csr_array((np.tile([0.6, 0.2, 0.2], R.size), places)), R


@pytest.mark.kernel
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("store", [np.array, flat])
@pytest.mark.parametrize("shape", [(1, 1), (15, 3), (16, 17), (17, 300), (300, 2)])
def test_the_error_bound_holds(method, store, shape):
    for seed, (discount, tol) in enumerate([(0, 1e-6), (0.5, 1e-2), (0.95, 1e-9), (0.99, 0.1)]):
        P, R = random_process(*shape, seed, density=0.01 if seed % 2 else 1)
        terminal, best = [0] * (seed == 2), R.copy()
        found = MDP(store(P), R, discount, terminal=terminal).solve(method, tol)
        P[terminal], best[terminal] = 0, 0
        values = exact_optimum(flat(P), best, discount)
        assert np.abs(found.values - values).max() <= found.error_bound + 1e-12
        assert found.error_bound <= tol
        assert (naive_values(P, best, discount, found.policy) >= values - 2 * tol).all()
        assert_allclose(found.q, best + discount * P @ values, atol=tol)


@pytest.mark.parametrize("method", ["auto", *METHODS[2:]])
@pytest.mark.parametrize("discount", [0.999, 1])
@pytest.mark.parametrize("layout", ["corridor", "square", "scattered"])
def test_chains_that_mix_slowly(method, discount, layout):
    order = np.random.default_rng(0).permutation(3600) if layout == "scattered" else None
    P, R = grid(*(1, 900) if layout == "corridor" else (60, 60), order)
    mdp = MDP(P, R, discount)
    found = mdp.solve(method)
    # The goal is worth 0 either way.
    ending = sp.diags_array(1.0 * (R != 0).ravel()) @ P
    values = exact_optimum(ending, R, min(discount, 1 - 1e-15))
    assert np.abs(found.values - values).max() <= found.error_bound + 1e-8
    assert found.error_bound <= 1e-6
    assert_allclose(mdp.evaluate(found.policy), values, atol=2e-6)


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(1, 15), (2, 8), (3, 11), (333, 161)])
@pytest.mark.parametrize("n_jobs", [1, 2, 3])
def test_bands_sweep_as_a_matrix_does(shape, n_jobs):
    (P, R), random = grid(*shape), np.random.default_rng(0)
    policy, start = random.integers(4, size=len(R)), random.random(len(R))
    chain, picks = (
        chain_of(MDP(P, R, 0.99, n_jobs=n_jobs)._process, policy),
        np.arange(len(R)) * 4 + policy,
    )
    bands, expected, matrix = Bands(chain), start, P[picks]
    assert bands.load(chain)
    for _ in range(101):
        before, expected = expected, R.take(picks) + 0.99 * matrix @ expected
    assert_allclose(bands.sweep(start, 101), [expected, expected - before], atol=1e-12)


def test_same_bits_at_any_thread_count():
    P, R = grid(250, 200)
    one, two = (MDP(P, R, 0.95, n_jobs=n).solve() for n in (1, 3))
    assert_array_equal([one.values, one.policy], [two.values, two.policy])


@pytest.mark.parametrize("method", METHODS)
def test_hard_inputs(method):
    P, R = [[[0.9, 0.1], [0.1, 0.9]]], [[1.0], [0.0]]
    for rewards, discount, values in [
        (R, 0.9, [6.7857, 3.2143]),
        ([1, 1], 0.9, [10, 10]),
        (R, 0.999, [502.49, 497.51]),
    ]:
        assert_allclose(MDP.from_toolbox(P, rewards, discount).solve(method).values, values, 1e-4)
    P, R = [np.eye(3), [[0, 1, 0], [0, 0, 1], [0, 0, 1]]], [[-1.0, -2], [-1, -2], [0, 0]]
    for terminal in (None, [2]):
        mdp = MDP.from_toolbox(P, R, 1, terminal=terminal)
        found = mdp.solve(method)
        assert (found.values.tolist(), found.policy[:2].tolist()) == ([-4, -2, 0], [1, 1])
        assert mdp.evaluate([0, 1, 0]).tolist() == [-np.inf, -2, 0]


def test_sparse_transitions_stay_sparse():
    R = np.arange(200_000.0)[:, None] / 1000
    found = MDP.from_toolbox([sp.identity(len(R), format="csr")], R, 0.9).solve()
    assert_allclose(found.values, 10 * R[:, 0], atol=1e-6)


def test_without_a_discount_it_is_the_best_of_all_policies():
    for seed in range(40):
        P, R = random_process(5, 2, seed, density=0.15)
        P, R = (P > 0) / (P > 0).sum(axis=2, keepdims=True), -np.abs(R).round()
        mdp, best = MDP(P, R, 1, terminal=[4]), np.full(5, -np.inf)
        P[4], R[4] = 0, 0
        for policy in itertools.product(*(np.isfinite(own).nonzero()[0] for own in R)):
            limit = naive_values(P, R, 1 - 1e-11, policy)
            limit[limit < -1e6] = -np.inf
            assert_allclose(mdp.evaluate(policy), limit, 1e-4, 1e-4)
            best = np.maximum(best, limit)
        if np.isfinite(best).all():
            found = mdp.solve()
            assert_allclose([found.values, mdp.evaluate(found.policy)], [best, best], 1e-4, 1e-4)
        else:
            with pytest.raises(ValueError, match="rewards never end"):
                mdp.solve()
    with pytest.raises(ValueError, match="gained for ever"):
        MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 5], [0, 0]], 1).solve()


@pytest.mark.parametrize("size", [20, 100])
def test_policies_that_drift_away_from_the_end(size):
    steps = np.eye(size, k=-1), np.eye(size, k=1) + np.diag(np.arange(size) == size - 1)
    P = [chance * steps[0] + (1 - chance) * steps[1] for chance in (0.1, 0.9)]
    mdp = MDP.from_toolbox(P, -np.ones(size), 1, terminal=[0])
    found = mdp.solve()
    assert (found.values[1], found.policy[1:].all()) == (pytest.approx(-1.25), True)
    with pytest.raises(ValueError, match="last so long"):
        mdp.evaluate([0] * size)


def test_a_cycle_stops_when_only_rounding_is_left():
    P, R = np.roll(np.eye(3), 1, 1)[:, None], np.array([[4.0], [7], [6]])
    with pytest.warns(ConvergenceWarning, match="rounding"):
        found = MDP(P, R, 0.9999).solve(tol=0)
    assert found.n_iter < 100
    assert_allclose(found.values, naive_values(P, R, 0.9999, [0, 0, 0]))


def test_a_horizon():
    (P, R), final = random_process(20, 3), np.arange(20.0)
    mdp, values = MDP(P, R, 1, horizon=6, final_rewards=final, start=3), [final]
    for _ in range(6):
        values.insert(0, (R + P @ values[0]).max(axis=1))
    found = mdp.solve()
    assert_allclose([found.values, mdp.evaluate(found.policy)], [values] * 2)
    assert_array_equal(found.q.argmax(axis=2), found.policy)
    episodes = mdp.simulate(found.policy, 40_000, random_state=0)
    assert episodes.returns.mean() == pytest.approx(values[0][3], abs=0.1)


@pytest.mark.parametrize("store", [np.array, flat])
def test_simulated_returns_average_to_the_values(store):
    P, R = random_process(9, 3)
    chances = np.isfinite(R) / np.isfinite(R).sum(axis=1, keepdims=True)
    mdp = MDP(store(P * 0.9), R, 0.9, ending=np.full(R.shape, 0.1), terminal=[8])
    for policy in (chances, mdp.solve().policy):
        episodes = mdp.simulate(policy, 300_000, start=2, random_state=0)
        assert episodes.returns.mean() == pytest.approx(mdp.evaluate(policy)[2], abs=0.02)
        assert episodes.terminated.all()
        states, actions, rewards = episodes[-1]
        assert (states[0], rewards.tolist()) == (2, R[states, actions].tolist())


def test_gymnasium():
    lake, cliff, taxi = (
        MDP.from_gymnasium(gymnasium.make(name), 1)
        for name in ("FrozenLake-v1", "CliffWalking-v1", "Taxi-v4")
    )
    values = [own.start @ own.solve().values for own in (lake, cliff, taxi)]
    assert_allclose(values, [14 / 17, -13, 7.93])
    episodes = pickle.loads(pickle.dumps(lake)).simulate(lake.solve().policy, 500, random_state=0)
    assert (set(episodes.returns), episodes.lengths.max()) == ({0, 1}, 100)
    with pytest.raises(TypeError, match="no table of transitions"):
        MDP.from_gymnasium(gymnasium.make("CartPole-v1"), 1)


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_toolbox_rewards_for_each_transition(store):
    P, rewards = random_process(6, 2)[0], np.random.default_rng(0).random((6, 2, 6))
    mdp = MDP.from_toolbox(*([store(own[:, a]) for a in range(2)] for own in (P, rewards)), 0.9)
    assert_allclose(mdp.solve().values, MDP(P, (P * rewards).sum(axis=2), 0.9).solve().values)


@pytest.mark.parametrize("store", [np.asfortranarray, lambda P: P.astype("f4"), flat, sp.coo_array])
def test_storage_does_not_matter_and_may_be_reused(store):
    P, R = random_process(12, 3)
    expected, stored = MDP(P, R, 0.999).solve().values, store(P.copy())
    mdp = MDP(stored, R, 0.999)
    (stored.data if sp.issparse(stored) else stored)[:] = R[:] = 0
    assert_allclose(mdp.solve().values, expected, 1e-6)


@pytest.mark.parametrize("store", [np.array, flat])
@pytest.mark.parametrize(
    ("value", "message"), [(0.5, "sums to"), (-1, "has a neg"), (np.nan, "has a neg")]
)
def test_a_bad_row_is_named(store, value, message):
    P = random_process(5, 2)[0]
    P[3, 1, 0] = value
    with pytest.raises(ValueError, match=f"state 3 and action 1 {message}"):
        MDP(store(P), np.ones((5, 2)), 0.9)


def test_other_bad_input_is_named():
    P, R = random_process(5, 2)[0], np.array([[1, -np.inf]] * 5)
    mdp = MDP(P, R, 0.9)
    for call, message in [
        (lambda: MDP(P.swapaxes(0, 1), R, 0.9), "from_toolbox"),
        (lambda: MDP(P, -R, 0.9), "inf for state 0 and action 1"),
        (lambda: MDP(P, R - np.inf, 0.9), "State 0 has no action"),
        (lambda: MDP(P, R, 1.1), "discount"),
        (lambda: MDP(P, R, 1, terminal=[5]), "terminal"),
        (lambda: MDP(P, R, 1, start=[1, 1, 0, 0, 0]), "start"),
        (lambda: mdp.solve("best"), "method"),
        (lambda: mdp.evaluate([0, 0, 1, 0, 0]), "In state 2"),
        (lambda: mdp.simulate([0, 0, 2, 0, 0]), "policy must hold whole numbers"),
        (lambda: mdp.evaluate(np.ones((5, 2))), "sum to 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_bound_that_is_not_reached_warns():
    P, R = random_process(30, 4)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        MDP(P, R, 0.99).solve(max_iter=1)
    for method in METHODS:
        with pytest.warns(ConvergenceWarning, match="rounding"):
            found = MDP(P, R * 1e15, 0.99).solve(method)
        assert (
            np.abs(found.values - 1e15 * exact_optimum(flat(P), R, 0.99)).max() <= found.error_bound
        )


def test_repeated_entries_of_a_sparse_row_add_up():
    states = np.arange(40)
    successors = np.c_[(states + 1) % 40, (states + 1) % 40, states].ravel()
    P = sp.csr_array((np.tile([0.25, 0.25, 0.5], 40), successors, np.arange(0, 121, 3)))
    exact = np.linalg.solve(np.eye(40) - 0.9999 * P.toarray(), states == 0)
    assert_allclose(MDP(P, 1.0 * (states == 0)[:, None], 0.9999).solve().values, exact, atol=1e-5)
