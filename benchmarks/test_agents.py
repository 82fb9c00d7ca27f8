"""Dyna-Q, REINFORCE, processes in continuous time, and mixed models."""

import functools
import math
import random

import numpy as np
import pytest
from scipy import sparse

from .test_reinforcement import _TOL, _by_quantecon, process

_LOST = "share of the optimal value lost"
# Rows, features, groups and random slopes.
HIERARCHIES = [
    (180, 1, 18, 1),
    (5000, 5, 100, 0),
    (5000, 5, 100, 3),
    (10_000, 3, 2000, 1),
    (100_000, 30, 300, 2),
    (1_000_000, 8, 50, 1),
]
PROCESSES = [
    ("dense", 500, 20),
    ("random", 100_000, 10),
    ("queue", 100_000, 4),
    ("two queues", 150 * 150, 2),
]


def _dyna_loop(env, agent):
    dice, (state, _), n_actions = random.Random(0), env.reset(seed=0), int(env.action_space.n)
    q = [[0.0] * n_actions for _ in range(env.observation_space.n)]
    best, model, tried = [0.0] * len(q), {}, []
    for step in range(agent.n_steps):
        explores = dice.random() < 0.5 - 0.2 * step / agent.n_steps
        action = dice.choice([a for a, v in enumerate(q[state]) if explores or v == best[state]])
        after, reward, has_ended, is_cut, _ = env.step(action)
        if (own := model.get((state, action))) is None:
            tried.append(own := [state, action, 0, 0.0, {}])
            model[state, action] = own
        own[2], own[3] = own[2] + 1, own[3] + reward
        if not has_ended:
            own[4][after] = own[4].get(after, 0) + 1
        for s, a, visits, rewards, counts in (own, *dice.choices(tried, k=agent.n_planning_steps)):
            later = 0.0
            for successor, count in counts.items():
                later += count * best[successor]
            q[s][a] = (rewards + 0.99 * later) / visits
            best[s] = max(q[s])
        state = env.reset()[0] if has_ended or is_cut else after
    return np.argmax(q, axis=1)


def _reinforce_loop(env, agent):
    dice, (state, _), actions = random.Random(0), env.reset(seed=0), range(env.action_space.n)
    preferences = [[0.0] * len(actions) for _ in range(env.observation_space.n)]
    chances, episode = [[1 / len(actions)] * len(actions)] * len(preferences), []
    baseline, mean, square, seen = ([0.0] * len(preferences) for _ in range(4))
    for step in range(agent.n_steps):
        (action,) = dice.choices(actions, chances[state])
        after, reward, has_ended, is_cut, _ = env.step(action)
        episode.append((state, action, reward))
        state = after
        if not (has_ended or is_cut or len(episode) == 1000):
            continue
        total = 0 if has_ended else baseline[after]
        done = step / agent.n_steps
        rate, pull = (a + (b - a) * done for a, b in (agent.learning_rate, agent.exploration))
        for s, action, reward in reversed(episode):
            total, seen[s] = reward + 0.99 * total, seen[s] + 1
            advantage, share = total - baseline[s], max(1 / seen[s], agent.baseline_rate)
            mean[s] += share * (total - mean[s])
            square[s] += share * (advantage**2 - square[s])
            if square[s] and seen[s] > 1:
                push = advantage / math.sqrt(square[s])
                for a, chance in enumerate(chances[s]):
                    slope = push * ((a == action) - chance) + pull * (1 / len(actions) - chance)
                    preferences[s][a] += rate * slope
        for s in {own[0] for own in episode}:
            top, baseline[s] = max(preferences[s]), mean[s]
            whole = sum(odds := [math.exp(own - top) for own in preferences[s]])
            chances[s] = [own / whole for own in odds]
        state, episode = env.reset()[0], []
    return np.argmax(preferences, axis=1)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("DynaQ", "FrozenLake-v1"),
        ("DynaQ", "CliffWalkingSlippery-v1"),
        ("DynaQ", "Taxi-v4"),
        ("Reinforce", "FrozenLake-v1"),
        ("Reinforce", "CliffWalking-v1"),
        ("Reinforce", "Taxi-v4"),
    ],
)
def test_agents(race, only, library, name, task):
    only("python loop")
    import gymnasium

    from fastml import reinforcement

    env, agent = gymnasium.make(task), getattr(reinforcement, name)(random_state=0)
    mdp = reinforcement.MDP.from_gymnasium(env, 0.99)

    def shortfall(policy):
        best, found = mdp.start @ mdp.solve().values, mdp.start @ mdp.evaluate(policy)
        return round(abs((best - found) / best), 4)

    loop = functools.partial(_dyna_loop if name == "DynaQ" else _reinforce_loop, env, agent)
    call = (lambda: agent.fit(mdp).policy_) if library == "fastml" else loop
    race("Dyna-Q and REINFORCE", f"{name}, {task}, {agent.n_steps:,} steps", call, _LOST, shortfall)


@pytest.mark.parametrize("case", PROCESSES, ids=str)
@pytest.mark.parametrize("method", ["mpi", "pi"])
def test_continuous_time(race, only, library, case, method):
    only("quantecon")
    kind, n_states, n_actions = case
    if method == "pi" and (library == "fastml" or kind == "random"):
        pytest.skip("not a contender")
    (P, R), discount_rate = process(*case), 0.01
    speeds = np.random.default_rng(1).uniform(0.5, 2, R.size)
    rates = sparse.diags_array(speeds) @ P.reshape(R.size, -1)
    pairs = np.arange(R.size)

    def by_fastml():
        from fastml.reinforcement import ContinuousTimeMDP

        return ContinuousTimeMDP(rates, R, discount_rate).solve(tol=_TOL).values

    def by_hand():
        leaving = rates @ np.ones(n_states)
        ticks, stays = rates / (clock := leaving.max()), 1 - leaving / clock
        if sparse.issparse(rates):
            ticks += sparse.csr_array((stays, pairs // n_actions, np.arange(R.size + 1)))
        else:
            ticks[pairs, pairs // n_actions] += stays
            ticks = ticks.reshape(*R.shape, -1)
        whole = clock + discount_rate
        return _by_quantecon(ticks, R / whole, clock / whole, method)()

    def excess(values):
        later, paces = (rates @ values).reshape(R.shape), speeds.reshape(R.shape) + discount_rate
        return max(np.abs(((R + later) / paces).max(axis=1) - values).max() / (2 * _TOL), 1)

    title = f"{kind}, {n_states:,} states x {n_actions} actions"
    call, quality = (
        by_fastml if library == "fastml" else by_hand,
        "residual over that allowed, or 1",
    )
    race("Continuous-time MDPs: build and solve", title, call, quality, excess, method)


@pytest.mark.parametrize("case", HIERARCHIES, ids=str)
@pytest.mark.parametrize("method", ["bfgs", "lbfgs"])
def test_mixed_models(race, only, library, case, method):
    only("statsmodels")
    if method == "lbfgs" and library == "fastml":
        pytest.skip("it has one method")
    (n_rows, width, n_groups, n_slopes), dice = case, np.random.default_rng(0)
    X, groups = dice.normal(size=(n_rows, width)), dice.integers(n_groups, size=n_rows)
    design, effects = np.c_[np.ones(n_rows), X], dice.normal(size=(n_groups, n_slopes + 1))
    Z = design[:, : n_slopes + 1]
    y = X @ dice.normal(size=width) + (Z * effects[groups]).sum(axis=1) + dice.normal(size=n_rows)

    def by_fastml():
        from fastml.linear_model import MixedLinearRegression

        return MixedLinearRegression(list(range(n_slopes))).fit(X, y, groups).log_likelihood_

    def by_statsmodels():
        from statsmodels.regression.mixed_linear_model import MixedLM

        return MixedLM(y, design, groups, Z).fit(method=method).llf

    title = f"{n_rows:,} x {width}, {n_groups:,} groups, random slopes: {n_slopes}"
    call = by_fastml if library == "fastml" else by_statsmodels
    # A singular fit reports an infinite likelihood, which is no result.
    race(
        "Mixed models",
        title,
        call,
        "objective",
        lambda own: -own if own < np.inf else np.inf,
        method,
    )
