import gymnasium
import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fastml.reinforcement import MDP, QLearning

from .test_mdp import random_process


@numba.njit
def corridor(state, action, chance):
    if action == 2:
        raise IndexError("no such door")
    after = max(state + (1 if action and chance < 0.9 else -1), 0)
    return after, -1, after == 5


@pytest.mark.parametrize(
    "name",
    ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1", "Taxi-v4"],
)
def test_defaults_come_close_to_the_optimum(name):
    mdp = MDP.from_gymnasium(gymnasium.make(name), 0.99)
    for seed in range(100, 105):
        found = mdp.evaluate(QLearning(random_state=seed).fit(mdp).policy_)
        assert mdp.start @ found == pytest.approx(mdp.start @ mdp.solve().values, rel=0.05)


@pytest.mark.kernel
def test_it_finds_the_values_of_the_actions_that_states_have():
    mdp = MDP(*random_process(6, 3), 0.8, terminal=[0])
    agent = QLearning(max_episode_steps=3, random_state=0).fit(mdp)
    assert_allclose(agent.q_, mdp.solve().q, atol=0.15)
    assert (agent.visits_.sum(), agent.episode_lengths_.max()) == (agent.n_steps, 3)
    assert_array_equal(clone(agent).fit(mdp).q_, agent.q_)
    assert_array_equal(agent.predict(range(6)), agent.policy_)


def test_every_kind_of_environment_has_the_same_rule():
    env, options = gymnasium.make("CliffWalking-v1"), {"n_steps": 20_000, "random_state": 0}
    log = []

    class Logged(gymnasium.Wrapper):
        def step(self, action):
            state, result = self.unwrapped.s, super().step(action)
            log.append((state, action, result[1], result[0], *result[2:4]))
            return result

    for rate in ("auto", (0.9, 0.2)):
        log.clear()
        agent = QLearning(learning_rate=rate, **options).fit(Logged(env))
        replayed = clone(agent).set_params(n_states=48).partial_fit(log[:999])
        assert_allclose(replayed.partial_fit(pd.DataFrame(log[999:])).q_, agent.q_, atol=1e-9)
        assert agent.episode_returns_[0] == sum(
            step[2] for step in log[: agent.episode_lengths_[0]]
        )
    assert agent.q_[36].max() == pytest.approx(MDP.from_gymnasium(env, 0.99).solve().values[36])


def test_the_update_is_watkinss():
    random, q = np.random.default_rng(0), np.zeros((4, 3))
    log = random.integers([4, 3, 9, 4, 2, 2], size=(200, 6))
    for state, action, reward, after, has_ended, _ in log:
        q[state, action] += 0.3 * (
            reward + 0.9 * q[after].max() * (1 - has_ended) - q[state, action]
        )
    assert_allclose(QLearning(0.9, learning_rate=0.3).partial_fit(log).q_, q)


@pytest.mark.parametrize(
    ("flags", "value"), [((False, True), 2), ((True, False), 1), ((True, True), 1)]
)
def test_truncation_is_not_termination(flags, value):
    agent = QLearning(0.5, learning_rate=1).partial_fit([(0, 0, 1.0, 0, *flags)] * 60)
    assert agent.q_.tolist() == [[pytest.approx(value)]]


def test_a_compiled_step_function():
    agent = QLearning(1, 50_000, n_states=6, n_actions=2, random_state=0).fit(corridor)
    assert agent.policy_[:5].all()
    assert_array_equal(agent.episode_returns_, -agent.episode_lengths_)
    with pytest.raises(ValueError, match="env gave state 3"):
        agent.set_params(n_states=3).fit(corridor)
    with pytest.raises(IndexError, match="no such door"):
        agent.set_params(n_states=6, n_actions=3).fit(corridor)
    assert agent.q_.shape == (6, 2)


def test_bad_input_is_named():
    mdp = MDP(*random_process(3, 2), 0.9)
    for name in QLearning().get_params():
        with pytest.raises(ValueError, match=name):
            QLearning(**{name: "nonsense"}).fit(mdp)
    for env, message in [
        (corridor.py_func, "compiled"),
        (gymnasium.make("CartPole-v1"), "Discrete"),
    ]:
        with pytest.raises(TypeError, match=message):
            QLearning().fit(env)
    for step, message in [
        ((-1, 0, 0, 0, 0), "states"),
        ((0, 0.5, 0, 0, 0), "actions"),
        ((0, 0, np.nan, 0, 0), "rewards"),
    ]:
        with pytest.raises(ValueError, match=message):
            QLearning().partial_fit([step])
