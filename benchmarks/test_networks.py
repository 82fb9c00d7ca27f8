import itertools

import numpy as np
import pytest

from .datasets import standardised

NETWORKS = [
    (("magic", None, "float64"), (16,), "relu", 20),
    (("magic", None, "float32"), (32, 32), "tanh", 20),
    (("letter", None, "float64"), (64,), "logistic", 20),
    (("letter", None, "float64"), (64, 64), "relu", 20),
    (("letter", None, "float32"), (64, 64), "relu", 20),
    (("california", None, "float64"), (50, 20), "relu", 20),
    (("spambase", None, "float64"), (100,), "relu", 20),
    (("fashion", 70_000, "float32"), (128,), "relu", 5),
    (("fashion", 70_000, "float64"), (128,), "relu", 5),
    (("covertype", None, "float32"), (300, 300), "relu", 5),
    (("sms", None, "float64"), (32,), "relu", 5),
]
PERCEPTRONS = [
    (("classes", 500_000, "float64"), None),
    (("classes", 500_000, "float32"), "l2"),
    (("letter", None, "float64"), None),
    (("spambase", None, "float64"), "l1"),
    (("fashion", 25_000, "float32"), None),
    (("sms", None, "float64"), None),
    (("topics", 100_000, "float64"), None),
]


def _by_pytorch(task, hidden, activation, n_epochs):
    """Return a function that trains as scikit-learn does, by fused Adam, and gives a predictor."""
    import torch
    from torch import nn

    is_classifier = task.role == "Classifier"
    X, y = torch.from_numpy(task.X), torch.from_numpy(task.y)
    y, loss = (
        (y, nn.CrossEntropyLoss()) if is_classifier else (y.to(X.dtype)[:, None], nn.MSELoss())
    )
    sizes = X.shape[1], *hidden, int(y.max()) + 1 if is_classifier else 1
    squash = {"relu": nn.ReLU, "tanh": nn.Tanh, "logistic": nn.Sigmoid}[activation]

    def fit(seed):
        torch.manual_seed(seed)
        layers = [nn.Linear(*shape, dtype=X.dtype) for shape in itertools.pairwise(sizes)]
        for layer in layers:
            nn.init.xavier_uniform_(layer.weight)
        network = nn.Sequential(*[part for layer in layers for part in (layer, squash())][:-1])
        optimiser = torch.optim.Adam(network.parameters(), weight_decay=1e-4 / 200, fused=True)
        for _ in range(n_epochs):
            for picks in torch.randperm(len(y)).split(200):
                optimiser.zero_grad()
                loss(network(X.index_select(0, picks)), y[picks]).backward()
                optimiser.step()

        def predict(rows):
            outputs = network(torch.from_numpy(rows)).detach().numpy()
            return outputs.argmax(axis=1) if is_classifier else outputs

        return predict

    return fit


@pytest.mark.parametrize(("case", "hidden", "activation", "n_epochs"), NETWORKS, ids=str)
def test_network(race, only, library, family, case, hidden, activation, n_epochs):
    task = standardised(*case)
    only("scikit-learn", *["pytorch"] * isinstance(task.X, np.ndarray))
    if library == "pytorch":
        fit = _by_pytorch(task, hidden, activation, n_epochs)
    else:
        model = getattr(family("neural_network"), f"MLP{task.role}")(tol=0)
        model.set_params(hidden_layer_sizes=hidden, activation=activation, max_iter=n_epochs)

        def fit(seed):
            return model.set_params(random_state=seed).fit(task.X, task.y).predict

    def error(_):
        return np.mean([task.error(fit(seed)(task.X_held)) for seed in range(5)])

    title = f"{task.name}, {'-'.join(map(str, hidden))} {activation}, {n_epochs} epochs"
    race("Networks: Adam", title, lambda: fit(0), "held-out error", error)


@pytest.mark.parametrize(("case", "penalty"), PERCEPTRONS, ids=str)
def test_perceptron(race, only, family, case, penalty):
    only("scikit-learn")
    task, kind = standardised(*case), family("linear_model").Perceptron
    options = {"penalty": penalty, "max_iter": 10, "tol": None, "n_jobs": -1}

    def error(_):
        # The last step of a perceptron is luck, so one seed says little.
        models = (kind(random_state=seed, **options).fit(task.X, task.y) for seed in range(20))
        return np.mean([task.error(model.predict(task.X_held)) for model in models])

    title = f"{task.name}, {penalty or 'no'} penalty"
    fit = kind(**options).fit
    race("Perceptron: 10 epochs", title, lambda: fit(task.X, task.y), "held-out error", error)
