"""Altered files must end in a clear error or in a model that works. A crash ends the worker."""

import contextlib
import io
import json
import os
import zlib

import numpy as np
import pytest

import fastml
from fastml import embed

from .test_files import kinds, members_of, npy, saved, write
from .zoo import methods

N_TRIALS = int(os.environ.get("FASTML_TEST_TRIALS", 60))
NUMBERS = [0, 1, -1, 2, 3, 7, 100, 255, 2**31 - 1, -(2**31), 2**40, 0.5, 1e300, np.nan, np.inf]
VALUES = [None, True, "", "rbf", [], [0], {"tuple": []}, {"same": 0}, *NUMBERS[:-2]]


def with_other_bytes(content, random):
    altered = np.frombuffer(content, np.uint8).copy()
    altered[random.integers(len(altered), size=3)] = random.integers(256, size=3)
    return altered.tobytes()


def with_other_values(content, random):
    array = np.load(io.BytesIO(content))
    if not len(array) or random.random() < 0.1:
        return npy(array[1:] if random.random() < 0.5 else array.view(np.uint8))
    for at in random.integers(len(array), size=random.integers(1, 4)):
        if array.dtype.kind in "iuf":
            array[at] = np.array(NUMBERS[random.integers(len(NUMBERS))]).astype(array.dtype)
    return npy(array)


def slots(entry):
    for key in entry if isinstance(entry, dict) else range(len(entry)):
        yield entry, key
        if isinstance(entry[key], dict | list):
            yield from slots(entry[key])


def with_other_entries(content, random):
    manifest = json.loads(content)
    places = list(slots(manifest["model"]))
    (holder, key), choice = places[random.integers(len(places))], random.random()
    if key == "shape" and choice < 0.7:
        holder[key] = holder[key][::-1] if choice < 0.4 else [int(np.prod(holder[key])), 1]
    elif choice < 0.2:
        del holder[key]
    else:
        holder[key] = VALUES[random.integers(len(VALUES))]
    return json.dumps(manifest)


@contextlib.contextmanager
def clear_errors():
    try:
        yield
    except (ValueError, TypeError, MemoryError) as error:
        assert str(error)


@pytest.mark.parametrize("name", kinds())
@pytest.mark.filterwarnings("ignore")
def test_altered_files(name, tmp_path):
    (model, use), random = kinds()[name], np.random.default_rng(zlib.crc32(name.encode()))
    path = saved(model, tmp_path)
    whole, members, n_refused = path.read_bytes(), members_of(path), 0
    for trial in range(N_TRIALS):
        member = list(members)[random.integers(len(members)) * (trial % 2)]
        if trial % 10 == 0:
            path.write_bytes(with_other_bytes(whole, random))
        else:
            alter = with_other_entries if member == "manifest.json" else with_other_values
            alter = with_other_bytes if trial % 10 == 1 else alter
            write(members | {member: alter(members[member], random)}, path)
        try:
            loaded = fastml.load(path)
        except ValueError as error:
            assert "damaged" in str(error) or "newer" in str(error)
            n_refused += 1
        else:
            with clear_errors():
                use(loaded)
        with clear_errors():
            handle = embed.load(path)
            for method in methods(model):
                getattr(handle, method)(np.ones(len(handle.features)) if handle.features else "aa")
    assert 0 < n_refused < N_TRIALS
