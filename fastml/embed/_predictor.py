"""The frozen predictor."""

import copy
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.blocks import map_blocks, split
from .._core.frames import is_frame
from .._core.memory import require_memory
from .._core.parameters import check_choice
from .._core.rows import as_dense, row_window
from .._core.staging._program import Program
from .._core.staging.kinds import kind_of, plan_of, unwrapped
from .._core.staging.linking import link, owning
from .._core.staging.plan import FLOAT64, METHODS, Ask, Plan, UnsupportedError
from .._persistence import files
from .._persistence.objects import stand_in
from ._columns import Columns
from ._native import PredictorType

_BLOCK_VALUES = 2**18


class CFunction(NamedTuple):
    """`int f(const void *context, const double *row, double *scratch, double *out)`.

    The sizes count doubles. It returns 0, or 1 for a row that the model refuses.
    """

    address: int
    context: int
    n_features: int
    n_outputs: int
    scratch_size: int
    # Keeps all that the addresses point to.
    memory: Any


def _refusal(program: Program, status: int) -> ValueError:
    stage, column = program.stages[status >> 32], (status & 0xFFFFFFFF) - 1
    model, names = stage.owner or ("the model", None)
    name = names[column] if names is not None and column < len(names) else column
    return ValueError(f"Column {name!r} of what {model} is given {stage.complaint}.")


def _first_plan(model: Any) -> tuple[str, Plan]:
    """Return a model's main method and its plan, or raise what stands in the way."""
    try:
        return "predict", plan_of(model, Ask("predict"))
    except UnsupportedError as error:
        if not str(error).endswith("it has no predict"):
            raise
    return "transform", plan_of(model, Ask("transform"))


class Predictor:
    """A model's answers alone, as `compiled` and `load` give them. It never changes.

    Each method takes one row or many: arrays, DataFrames, sparse matrices, dicts by column name,
    or texts if the model begins with a vectoriser. One row gets one answer, without an axis for
    the rows. Any number of threads may share it, and compiled code can take it as an argument.

    Attributes
    ----------
    features : tuple
        The name of each column in order, or its number. Empty for a model of texts.
    categories : dict
        The categories of each column that is not of numbers. In a numeric row such a column holds
        its value's place in this tuple, the tuple's length if it is unknown, or NaN if missing.
    classes : ndarray or None
        The labels that class indices stand for.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastml import embed, tree
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "sun"], "wind": [2.0, 1.0, 9.0]})
    >>> handle = embed.compiled(tree.DecisionTreeClassifier().fit(X, ["go", "stay", "stay"]))
    >>> str(handle.predict({"wind": 3, "sky": "sun"})), handle.categories
    ('go', {'sky': ('rain', 'sun')})
    """

    def __init__(self, model: Any) -> None:
        self._model, (method, plan) = model, _first_plan(model)
        self._plan, self._plans = plan, {(method, FLOAT64): plan}
        self._programs: dict[str, Program] = {}
        self._single_programs: dict[str, Program] = {}
        self._columns: Any = None if plan.read_text else Columns(plan)
        self._read_text: Callable[[Any], np.ndarray] | None = plan.read_text and plan.read_text()

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self._model,)

    def __repr__(self) -> str:
        return f"<Predictor of a {kind_of(self._model).rpartition('.')[2]}>"

    @property
    def features(self) -> tuple[Any, ...]:
        return tuple(self._columns.keys) if self._columns else ()

    @property
    def categories(self) -> dict[Any, tuple[Any, ...]]:
        levels = sorted(self._plan.levels.items())
        return {self._columns.keys[j]: tuple(own) for j, own in levels if own is not None}

    @property
    def classes(self) -> np.ndarray | None:
        return self._plan.result.copy() if isinstance(self._plan.result, np.ndarray) else None

    def _plan_of(self, method: str, dtype: np.dtype = FLOAT64) -> Plan:
        if (method, dtype) not in self._plans:
            plan = plan_of(self._model, Ask(method, dtype))
            if plan.levels != self._plan.levels:
                raise UnsupportedError(f"Its {method} reads other columns than its predict.")
            self._plans[method, dtype] = plan
        return self._plans[method, dtype]

    def _program(self, method: str, for_singles: bool = False) -> Program:
        """Return the program for rows of float64, which may stand for float32 ones."""
        programs = self._single_programs if for_singles else self._programs
        if method not in programs:
            dtype = np.dtype(np.float32) if for_singles else FLOAT64
            programs.setdefault(method, link(self._plan_of(method, dtype)))
        return programs[method]

    def _run(self, program: Program, rows: np.ndarray, n_rows: int) -> np.ndarray:
        if type(found := program.answer(rows, n_rows)) is int:
            raise _refusal(program, found)
        return found

    def _answer_texts(self, program: Program, read: Callable[[Any], np.ndarray], X: Any) -> Any:
        if isinstance(X, str | bytes):
            return self._run(program, read(X), 1)[0]
        if isinstance(X, dict) or is_frame(X) or not np.iterable(X):
            raise TypeError(f"This model takes a text or a list of them, not a {type(X).__name__}.")
        texts = X.to_pylist() if hasattr(X, "to_pylist") else list(X)
        require_memory(16 * len(texts) * program.n_outputs, "The result", "Pass fewer texts.")
        found = [self._run(program, read(text), 1) for text in texts]
        return np.concatenate(found) if found else self._run(program, np.empty(0), 0)

    def _answer(self, method: str, X: Any) -> Any:
        program = self._programs.get(method) or self._program(method)
        if self._read_text:
            return self._answer_texts(program, self._read_text, X)
        if type(X) is dict and self._columns.is_named:
            return self._run(program, self._columns.records.rows((X,)), 1)[0]
        rows, is_single = self._columns.read(X)
        n_rows, width = rows.shape
        program = self._program(method, True) if self._columns.are_singles(X) else program
        if n_rows <= 1 and type(rows) is np.ndarray:
            found = self._run(program, np.array(rows, np.float64), n_rows)
            return found[0] if is_single else found

        def work(part: slice) -> np.ndarray:
            own = np.require(as_dense(row_window(rows, part)), np.float64, ["C", "A"])
            return self._run(program, own, len(own))

        require_memory(16 * n_rows * program.n_outputs, "The result", "Pass fewer rows at a time.")
        most = max(min(_BLOCK_VALUES // width, int(5e7 / program.cost)), 1)
        blocks = split(n_rows, program.cost / 4, at_most=most) or [slice(0, 0)]
        return (
            work(blocks[0]) if len(blocks) == 1 else np.concatenate(map_blocks(work, blocks, None))
        )

    def predict(self, X: Any) -> Any:
        """Return what the model's `predict` does."""
        return self._answer("predict", X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return what the model's `predict_proba` does."""
        return self._answer("predict_proba", X)

    def decision_function(self, X: Any) -> Any:
        """Return what the model's `decision_function` does."""
        return self._answer("decision_function", X)

    def transform(self, X: Any) -> np.ndarray:
        """Return what the model's `transform` does, as a dense array."""
        return self._answer("transform", X)

    def _refuse_texts(self) -> None:
        if self._read_text:
            raise TypeError("This model takes texts, which only its Python methods can read.")

    def _answer_row(self, method: str, row: Any) -> np.ndarray:
        """Return the numbers that `c_function` writes."""
        if (rows := self.encode(row)).ndim != 1:
            raise ValueError(f"Expected one row, but got shape {rows.shape}.")
        program = self._program(method)
        if type(found := program.numbers(rows, 1)) is int:
            raise _refusal(program, found)
        return found.ravel()

    def encode(self, X: Any) -> np.ndarray:
        """Return a record, or many, as the float64 rows that compiled code passes."""
        self._refuse_texts()
        rows, is_single = self._columns.read(X)
        rows = np.array(as_dense(rows), np.float64, order="C")
        return rows[0] if is_single else rows

    def c_function(self, method: str = "predict") -> CFunction:
        """Return a method as a C function of one row, which needs neither the GIL nor Python.

        Returns
        -------
        CFunction
            The `address` of `int f(const void *context, const double *row, double *scratch,
            double *out)`, its `context`, and how many doubles the other three hold: `n_features`,
            `scratch_size` and `n_outputs`. They are valid while this or the predictor is alive.
            `f` returns 0, or 1 if it refuses the row. Each thread needs its own scratch.
        """
        self._refuse_texts()
        words = self._program(check_choice("method", method, METHODS)).words
        address, *sizes = words[:4].tolist()
        return CFunction(address, words.ctypes.data, *sizes, words)  # type: ignore[call-arg]

    @cached_property
    def _directory(self) -> np.ndarray:
        """The numbers of each method's `c_function`, or zeros."""
        lines, functions = np.zeros((len(METHODS), 5), np.int64), []
        for line, method in zip(lines, METHODS, strict=True):
            with suppress(UnsupportedError):
                functions.append(self.c_function(method))
                line[:] = functions[-1][:5]
        return owning(lines, functions)

    @cached_property
    def _numba_type_(self) -> PredictorType:
        self._refuse_texts()
        is_whole = self.classes is not None or self._plan.result.kind == "i"
        return PredictorType(("index" if is_whole else "value") if self._plan.is_flat else "values")


def compiled(model: Any) -> Predictor:
    """Return the frozen predictor of a model. Later changes to the model do not reach it.

    Parameters
    ----------
    model : fitted estimator, Pipeline or search
        Steps must be fastml's, or a `ColumnTransformer` of them.

    Returns
    -------
    Predictor

    Raises
    ------
    TypeError
        Naming a step that it cannot take.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from fastml import embed, naive_bayes
    >>> from fastml.feature_extraction.text import CountVectorizer
    >>> model = make_pipeline(CountVectorizer(), naive_bayes.MultinomialNB())
    >>> handle = embed.compiled(model.fit(["win cash", "see you"], ["spam", "ham"]))
    >>> str(handle.predict("Cash now!"))
    'spam'
    """
    if isinstance(model, Predictor):
        return model
    if not hasattr(model, "fit") or isinstance(model, type):
        raise TypeError(f"compiled takes a fitted model, not {model!r:.60}.")
    return Predictor(copy.deepcopy(unwrapped(model)))


def load(path: str | os.PathLike[str]) -> Predictor:
    """Return the predictor of a file that `fastml.save` wrote, without importing scikit-learn.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Predictor

    Examples
    --------
    >>> import tempfile
    >>> import fastml
    >>> model = fastml.linear_model.LinearRegression().fit([[0], [1]], [1, 3])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastml.save(model, f"{folder}/line.npz")
    ...     handle = fastml.embed.load(f"{folder}/line.npz")
    >>> float(handle.predict([2]).round(6))
    5.0
    """
    model = files.read(path, stand_in)
    with files.blaming(path):
        return Predictor(model)
