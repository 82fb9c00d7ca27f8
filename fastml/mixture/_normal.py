"""What the two Gaussian mixtures share."""

from typing import Any, ClassVar

import numpy as np
from scipy.linalg import solve_triangular

from .._core.arrays import as_numbers, is_collection, narrowed
from .._core.blas import serial_blas
from .._core.blocks import map_blocks
from .._core.estimator import check_seed
from .._core.inputs import Matrix, check_values, read_with_gaps
from .._core.memory import frozen, require_memory
from .._core.parameters import check_choice, check_integer, check_jobs, check_real, refuse
from .._core.rows import dense_only
from .._core.schema import Schema
from .._core.storage import is_mapped
from .._core.targets import read_weights
from .._linalg.scoring import BEST, SHARES, score
from ._base import Mixture
from ._gaps import Posterior, gappy_blocks
from ._gaussians import Gaussians
from ._parameters import KINDS, Parameters, fitted_parameters, squared

_STARTS = "kmeans", "k-means++", "random", "random_from_data"


class NormalMixture(Mixture):
    """Base class."""

    _fitted_attribute = "means_"
    _streams_maps = True
    _takes_gaps: ClassVar[bool] = True
    covariance_type: str
    reg_covar: float | None
    init_params: str
    verbose_interval: int
    means_: np.ndarray
    covariances_: np.ndarray
    precisions_cholesky_: np.ndarray

    def _check_parameters(self, n_rows: int, width: int) -> None:
        k, kind = self.n_components, check_choice("covariance_type", self.covariance_type, KINDS)
        check_real("reg_covar", 0 if self.reg_covar is None else self.reg_covar)
        check_choice("init_params", self.init_params, _STARTS)
        check_integer("verbose_interval", self.verbose_interval, 1)
        if n_rows < max(k, 2):
            raise ValueError(
                f"X needs at least 2 rows, and n_components={k}, but has {n_rows} sample(s)."
            )
        n_bytes = 100 * k * width * (width if kind in KINDS[:2] else 1)
        require_memory(n_bytes, "The covariances", "Use covariance_type='diag'.")

    def _array(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        array = np.array(as_numbers(getattr(self, name), name), float)
        if array.shape != shape or not np.isfinite(array).all():
            raise refuse(name, getattr(self, name), f"finite numbers of shape {shape}")
        return array

    def _read_sample(self, X: Any, sample_weight: Any) -> tuple[Any, Any, Any, bool]:
        """Return rows that may be `Sharded`, their columns and weights, and if any has gaps."""
        if is_collection(X):
            parts = self._read_sharded(X, None, sample_weight, takes_gaps=self._takes_gaps)
            return parts, parts.schema, None, parts.has_gaps
        check_jobs(self.n_jobs)
        if self._takes_gaps:
            (rows, schema, _), has_gaps = read_with_gaps(
                X, "X", self.n_jobs, {}, streams=is_mapped(X)
            )
        else:
            (rows, schema, _), has_gaps = self._read_training(X), False
        return rows, schema, read_weights(sample_weight, rows.shape[0]), has_gaps

    def _read_gaussians(self, X: Any, sample_weight: Any) -> tuple[Gaussians, Schema]:
        rows, schema, weights, has_gaps = self._read_sample(X, sample_weight)
        self._check_parameters(*dense_only(rows, type(self).__name__).shape)
        data = Gaussians(rows, weights, has_gaps, self.covariance_type, self.reg_covar, self.n_jobs)
        if is_collection(X):
            data.filled.check(data.sizes)
        else:
            check_values(Matrix(data.filled, schema, True), data.sizes, self.n_jobs)
        return data, schema

    def _describe(self, model: Any, parameters: Any) -> dict[str, Any]:
        kind, shares, means, covariances, roots, _ = parameters
        # Shares in float32 would not sum to 1, nor covariances stay definite.
        found = {
            "weights_": shares,
            "means_": narrowed(means, model.dtype),
            "covariances_": covariances,
        }
        return found | {"precisions_": squared(kind, roots), "precisions_cholesky_": roots}

    def _scoring(self) -> Parameters:
        return fitted_parameters(self)

    def _model_width(self) -> int:
        return np.shape(self.means_)[1]

    def _read_rows(self, X: Any) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the rows, and the blocks of those with gaps."""
        self._check_fitted()
        rows, has_gaps = (
            self._read_coded(X, {}) if self._takes_gaps else (self._read_query(X), False)
        )
        rows = dense_only(rows, type(self).__name__)
        return rows, gappy_blocks(rows, len(self.means_)) if has_gaps else []

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        (rows, blocks), model = self._read_rows(X), self._scoring().densities()
        out = score(model, frozen(np.nan_to_num(rows)) if blocks else rows, wanted, self.n_jobs)

        def work(picks: np.ndarray) -> None:
            own = Posterior(model, rows[picks])
            out[picks] = {BEST: own.logs.argmax(axis=0), SHARES: own.shares.T}.get(
                wanted, own.totals
            )

        if blocks:
            with serial_blas():
                map_blocks(work, blocks, self.n_jobs)
        return out

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return rows drawn from the mixture, component by component, and their components."""
        model, random = fitted_parameters(self).densities(), check_seed(self.random_state)
        counts = random.multinomial(check_integer("n_samples", n_samples, 1), self.weights_)
        require_memory(24 * n_samples * len(model.origin), "The sample", "Draw fewer rows.")
        parts = []
        for count, mean, scales in zip(counts, model.means, model.scales, strict=True):
            noise = random.standard_normal((count, len(mean)))
            parts.append(
                mean
                + (
                    noise / scales
                    if scales.ndim == 1
                    else solve_triangular(scales, noise.T, lower=True).T
                )
            )
        return np.vstack(parts), np.arange(len(counts)).repeat(counts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags
