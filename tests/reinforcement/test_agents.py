import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from fastml.reinforcement import MDP, DynaQ, Reinforce

from .test_mdp import random_process
from .test_q_learning import corridor

both = pytest.mark.parametrize("kind", [DynaQ, Reinforce])


class Logged(gymnasium.Wrapper):
    def __init__(self, name, **options):
        super().__init__(gymnasium.make(name, **options))
        self.log = []

    def step(self, action):
        state, result = self.unwrapped.s, super().step(action)
        self.log.append((state, action, result[1], result[0], *result[2:4]))
        return result


class Watcher:
    def __init__(self, react):
        self.react = react

    def setup(self, estimator, context): ...
    def teardown(self, estimator, context): ...
    def on_fit_task_begin(self, estimator, context): ...
    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        return self.react(fitted_estimator)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (DynaQ, "FrozenLake-v1"),
        (DynaQ, "CliffWalkingSlippery-v1"),
        (DynaQ, "Taxi-v4"),
        (Reinforce, "FrozenLake-v1"),
        (Reinforce, "Taxi-v4"),
    ],
)
def test_defaults_come_close_to_the_optimum(kind, name):
    mdp = MDP.from_gymnasium(gymnasium.make(name), 0.99)
    for seed in range(100, 103):
        found = mdp.evaluate(kind(random_state=seed).fit(mdp).policy_)
        assert mdp.start @ found == pytest.approx(mdp.start @ mdp.solve().values, rel=0.05)


@pytest.mark.kernel
def test_the_model_counts_the_steps_and_planning_solves_it():
    env = Logged("FrozenLake-v1")
    agent = DynaQ(0.8, 5000, n_planning_steps=2000, random_state=0).fit(env)
    visits, rewards, counts = np.zeros((16, 4)), np.zeros((16, 4)), np.zeros((16, 4, 16))
    for state, action, reward, after, has_ended, _ in env.log:
        visits[state, action] += 1
        rewards[state, action] += reward
        counts[state, action, after] += not has_ended
    P, R = counts / np.maximum(visits, 1)[..., None], rewards / np.maximum(visits, 1)
    assert_array_equal(agent.visits_, visits)
    assert_allclose(agent.transitions_.toarray().reshape(P.shape), P)
    assert_allclose(agent.rewards_, R)
    exact = MDP(P, R, 0.8, ending=(1 - P.sum(axis=2)).clip(0)).solve(tol=1e-12).q
    # The last few steps changed the model, and planning has not quite caught up.
    assert_allclose(agent.q_, exact, atol=1e-4)
    assert exact.max() > 0.1


@pytest.mark.kernel
def test_reinforce_follows_its_naive_twin():
    env = Logged("CliffWalkingSlippery-v1", max_episode_steps=150)
    agent = Reinforce(0.9, 3000, learning_rate=0.1, exploration=0.3, baseline_rate=0.05)
    agent.set_params(random_state=0).fit(env)
    preferences, (baseline, square, seen), episode = np.zeros((48, 4)), np.zeros((3, 48)), []
    for *step, after, has_ended, is_cut in env.log:
        episode.append(step)
        if not (has_ended or is_cut):
            continue
        total, chances = 0 if has_ended else baseline[after], softmax(preferences, axis=1)
        before = baseline.copy()
        while episode:
            s, action, reward = episode.pop()
            total, seen[s] = reward + 0.9 * total, seen[s] + 1
            advantage, share = total - before[s], max(1 / seen[s], 0.05)
            baseline[s] += share * (total - baseline[s])
            square[s] += share * (advantage**2 - square[s])
            if seen[s] > 1:
                slope = advantage / square[s] ** 0.5 * (np.eye(4)[action] - chances[s])
                preferences[s] += 0.1 * (slope + 0.3 * (1 / 4 - chances[s]))
    assert_allclose(agent.preferences_, preferences, atol=1e-9)
    assert_allclose(agent.baseline_, baseline)


def test_both_find_the_optimum_among_the_actions_that_states_have():
    P, R = random_process(6, 3)
    mdp, options = MDP(P, R, 0.8, terminal=[0]), {"max_episode_steps": 5, "random_state": 0}
    best, planner, actor = mdp.solve(), DynaQ(**options).fit(mdp), Reinforce(**options).fit(mdp)
    assert_allclose(planner.q_, best.q, atol=0.15)
    chances = actor.predict_proba(range(6))
    assert_allclose(mdp.evaluate(chances), best.values, atol=0.05)
    assert_allclose(actor.baseline_, best.values, atol=0.5)
    assert (is_lacking := best.q == -np.inf).any()
    for agent in (planner, actor):
        assert not agent.visits_[is_lacking].any()
        assert agent.visits_.sum() == agent.n_steps
        assert_array_equal(agent.predict(range(6)), agent.policy_)
        assert_array_equal(clone(agent).fit(mdp).episode_returns_, agent.episode_returns_)


@both
@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_the_unit_of_rewards_changes_nothing(kind, unit):
    (P, R), agent = random_process(6, 3), kind(n_steps=5000, max_episode_steps=9, random_state=0)
    assert_array_equal(*(clone(agent).fit(MDP(P, R * own, 0.8)).visits_ for own in (1, unit)))


@both
def test_a_compiled_step_function(kind):
    agent = kind(1, 50_000, n_states=6, n_actions=2, random_state=0).fit(corridor)
    assert agent.policy_[:5].all()
    with pytest.raises(ValueError, match="env gave state 3"):
        agent.set_params(n_states=3).fit(corridor)


@both
def test_callbacks_see_a_model_and_can_stop_or_interrupt(kind, capsys):
    def interrupt(_):
        raise KeyboardInterrupt

    mdp, seen = MDP(*random_process(3, 2), 0.9), []
    agent = kind(verbose=1).set_callbacks(Watcher(lambda own: seen.append(own) or True)).fit(mdp)
    assert 0 < seen[0].visits_.sum() == agent.visits_.sum() < agent.n_steps
    assert kind.__name__ in capsys.readouterr().err
    with pytest.raises(KeyboardInterrupt):
        (agent := kind().set_callbacks(Watcher(interrupt))).fit(mdp)
    with pytest.raises(NotFittedError):
        agent.predict([0])


@both
def test_bad_input_is_named(kind):
    mdp = MDP(*random_process(3, 2), 0.9)
    for name in kind().get_params():
        with pytest.raises(ValueError, match=name):
            kind(**{name: "nonsense"}).fit(mdp)
    with pytest.raises(ValueError, match="states must hold"):
        kind(n_steps=2000).fit(mdp).predict([3])


def test_reinforce_warns_if_no_episode_is_over():
    with pytest.warns(ConvergenceWarning, match="No episode"):
        Reinforce(n_steps=99).fit(MDP(*random_process(3, 2), 0.9))
