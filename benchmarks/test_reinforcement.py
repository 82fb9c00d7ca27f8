import functools
import itertools

import numpy as np
import pytest
from scipy import sparse

_TOL = 1e-6
PROCESSES = [
    ("dense", 1000, 20, 0.9),
    ("dense", 1000, 20, 0.999),
    ("dense", 300, 300, 0.99),
    ("growth", 500, 100, 0.99),
    ("random", 10_000, 10, 0.99),
    ("random", 100_000, 10, 0.9),
    ("random", 1_000_000, 4, 0.9),
    ("random", 1_000_000, 4, 0.999),
    ("grid", 100 * 100, 4, 0.999),
    ("grid", 400 * 400, 4, 0.9),
    ("grid", 400 * 400, 4, 0.999),
    ("grid", 1000 * 1000, 4, 0.99),
    ("queue", 100_000, 4, 0.999),
    ("two queues", 200 * 200, 2, 0.999),
]
TASKS = [
    "FrozenLake-v1",
    "FrozenLake8x8-v1",
    "CliffWalking-v1",
    "CliffWalkingSlippery-v1",
    "Taxi-v4",
]


def _sparse(successors, chances):
    """Return P of arrays shaped (states, actions, outcomes)."""
    successors, chances = np.broadcast_arrays(successors, chances)
    n_states, n_actions, count = successors.shape
    starts = np.arange(0, successors.size + 1, count, np.int32)
    parts = chances.flatten(), successors.ravel().astype(np.int32), starts
    P = sparse.csr_matrix(parts, (n_states * n_actions, n_states))
    P.sum_duplicates()
    return P


def _neighbours(n_states):
    side = round(n_states**0.5)
    i, j = np.divmod(np.arange(n_states), side)
    moves = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    near = [(i + a).clip(0, side - 1) * side + (j + b).clip(0, side - 1) for a, b in moves]
    return i, j, np.transpose(near)


def process(kind, n_states, n_actions):
    """Return P and R."""
    random, shape, states = np.random.default_rng(0), (n_states, n_actions), np.arange(n_states)
    if kind == "dense":
        P = random.random((*shape, n_states))
        return P / P.sum(axis=2, keepdims=True), random.random(shape)
    if kind == "growth":
        wealth, saved = np.linspace(0.1, 5, n_states), np.linspace(0.05, 0.95, n_actions)
        P = np.exp(-(((wealth - 2 * (wealth[:, None, None] * saved[:, None]) ** 0.6) / 0.4) ** 2))
        return P / P.sum(axis=2, keepdims=True), np.log(wealth[:, None] * (1 - saved))
    if kind == "random":
        chances = random.dirichlet(np.ones(5), shape)
        return _sparse(random.integers(n_states, size=chances.shape), chances), random.random(shape)
    if kind == "queue":
        service = np.linspace(0.2, 0.5, n_actions)
        chances = np.column_stack([service, 0.7 - service, np.full(n_actions, 0.3)])
        successors = (states[:, None, None] + np.array([-1, 0, 1])).clip(0, n_states - 1)
        return _sparse(successors, chances), -(np.log1p(states)[:, None] / 10 + 4 * service**2)
    i, j, near = _neighbours(n_states)
    if kind == "two queues":
        successors = near[:, [[0, 1, 2], [0, 1, 3]]]
        return _sparse(successors, [0.24, 0.24, 0.52]), np.tile(
            -(i**1.5 + 2 * j**1.3)[:, None] / 1e3, 2
        )
    successors = near[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4]
    rewards = np.tile(-0.1 - (random.random((n_states, 1)) < 0.1), 4)
    goal = n_states // 3
    successors[goal], rewards[goal] = goal, 0
    return _sparse(successors, [0.8, 0.1, 0.1]), rewards


def _by_quantecon(P, R, discount, method):
    from quantecon.markov import DiscreteDP

    pairs = np.divmod(np.arange(R.size), R.shape[1]) if sparse.issparse(P) else ()
    problem = DiscreteDP(R.ravel() if pairs else R, P, discount, *pairs)
    # Its values are within half of epsilon.
    return lambda: problem.solve(method, epsilon=2 * _TOL, max_iter=10**6).v


def _by_mdpsolver(P, R, discount):
    import mdpsolver

    rows = sparse.csr_array(P.reshape(R.size, -1))
    chances, columns = (
        [[own[a:b].tolist() for a, b in itertools.pairwise(rows.indptr[s : s + R.shape[1] + 1])]
         for s in range(0, R.size, R.shape[1])]
        for own in (rows.data, rows.indices)
    )  # fmt: skip
    problem, start = (
        mdpsolver.model(),
        {"initPolicy": R.argmax(1).tolist(), "initValueVector": [0.0] * len(R)},
    )
    problem.mdp(discount, R.tolist(), tranMatProbs=chances, tranMatColumns=columns)

    def solve():
        problem.solve(tolerance=2 * _TOL, makeFinalCheck=False, **start)
        return np.array(problem.getValueVector())

    return solve


def _by_fastml(P, R, discount):
    from fastml.reinforcement import MDP

    problem = MDP(P, R, discount)
    return lambda: problem.solve(tol=_TOL).values


@pytest.mark.parametrize("case", PROCESSES, ids=str)
@pytest.mark.parametrize("method", ["mpi", "pi"])
@pytest.mark.parametrize("timed", ["solve", "build and solve"])
def test_solving(race, only, library, case, method, timed):
    only("quantecon", *["mdpsolver"] * (timed == "solve"))
    kind, n_states, n_actions, discount = case
    # Elimination fills in a random matrix, and takes minutes on a large grid.
    if method == "pi" and (
        library != "quantecon" or kind == "random" or (kind == "grid" and n_states > 10_000)
    ):
        pytest.skip("not a contender")
    if timed != "solve" and kind not in ("dense", "random"):
        pytest.skip("building is a small part")
    P, R = process(kind, n_states, n_actions)
    builders = {"fastml": _by_fastml, "mdpsolver": _by_mdpsolver}
    build = functools.partial(
        builders.get(library, functools.partial(_by_quantecon, method=method)), P, R, discount
    )

    def excess(values):
        best = (R + discount * (P @ values).reshape(R.shape)).max(axis=1)
        return max(np.abs(best - values).max() / (2 * _TOL), 1)

    title = f"{kind}, {n_states:,} states x {n_actions} actions, discount {discount}"
    call = build() if timed == "solve" else lambda: build()()
    race(f"MDPs: {timed}", title, call, "Bellman residual over that allowed, or 1", excess, method)


@pytest.mark.parametrize("task", TASKS)
def test_q_learning(race, only, library, task):
    only("python loop")
    import gymnasium

    from fastml.reinforcement import MDP, QLearning

    env, n_steps = gymnasium.make(task), 1_000_000
    mdp = MDP.from_gymnasium(env, 0.99)

    def loop():
        random, (state, _) = np.random.default_rng(0), env.reset(seed=0)
        q, visits = np.zeros((2, mdp.n_states, mdp.n_actions)).tolist()
        for step, (dice, pick) in enumerate(random.random((n_steps, 2)).tolist()):
            line, explores = q[state], dice < 0.5 - 0.2 * step / n_steps
            best = max(line)
            open_ = [a for a, value in enumerate(line) if explores or value == best]
            action = open_[int(pick * len(open_))]
            after, reward, has_ended, is_cut, _ = env.step(action)
            target = reward + (0 if has_ended else 0.99 * max(q[after]))
            line[action] += (1 + visits[state][action] / 5) ** -0.75 * (target - line[action])
            visits[state][action] += 1
            state = env.reset()[0] if has_ended or is_cut else after
        return np.argmax(q, axis=1)

    def shortfall(policy):
        best, found = mdp.start @ mdp.solve().values, mdp.start @ mdp.evaluate(policy)
        return round(abs((best - found) / best), 4)

    agent = QLearning(n_steps=n_steps, random_state=0)
    call = (lambda: agent.fit(mdp).policy_) if library == "fastml" else loop
    race("Q-learning: a million steps", task, call, "share of the optimal value lost", shortfall)
