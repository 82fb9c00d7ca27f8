"""What the processor that Numba compiles for can do. Widths are set only here."""

from numba.core import codegen, config

_requested = config.CPU_FEATURES
_features = codegen.get_host_cpu_features() if _requested is None else _requested
_FEATURES = frozenset(_features.split(","))

# A tile row is as wide as lets six of them stay in registers beside their operands.
if "+avx512bw" in _FEATURES:
    REGISTER_BYTES, TILE_BYTES = 64, 256
elif "+avx2" in _FEATURES:
    REGISTER_BYTES, TILE_BYTES = 32, 64
else:
    REGISTER_BYTES, TILE_BYTES = 16, 32

# The float64 lanes of four registers: a loop has room for a few running totals of this size.
TOTAL_LANES = REGISTER_BYTES // 2
# The side of the squares of float64 that are transposed in registers.
SIDE = max(REGISTER_BYTES // 8, 4)

HAS_FMA = bool(_FEATURES & {"+fma", "+neon"})
