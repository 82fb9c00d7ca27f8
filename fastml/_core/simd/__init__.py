"""Explicit vectors for kernels: written once, lowered to AVX-512, AVX2, SSE or NEON.

Vectors take `+ - * / & |` and `< <= > !=`, with each other and with scalars.
"""

from .arithmetic import (
    absolute,
    add_pair_products,
    fma,
    maximum,
    minimum,
    product_error,
    sqrt,
    where,
)
from .elementary import exp, half_to, half_to_single, log, power, rint, tanh, whole_power
from .lanes import (
    bits,
    broadcast,
    broadcast_row,
    convert,
    count_bits,
    filled_like,
    lane,
    lane_max,
    lane_min,
    lane_sum,
    lane_sums,
    low_bits,
    lowest_bit,
    natural,
    ordered_sum,
    reinterpret,
    slide,
    transpose,
)
from .memory import (
    SQUARE,
    load,
    load_like,
    load_register,
    load_row,
    load_within,
    prefetch,
    store,
    store_lines,
    store_within,
    transpose_words,
)
from .target import REGISTER_BYTES, SIDE, TILE_BYTES, TOTAL_LANES
from .vector import Vector
