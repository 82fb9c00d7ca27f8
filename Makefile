# Targets make the virtual environments that they need, each named after the extra that it installs.
PYTHON ?= python3
BUILD_INPUTS := pyproject.toml setup.py $(shell find fastml -name '*.pyx' -o -name '*.pxd')
# The bytes of a register in `test-bounds`: by default, half of what `test` has here.
WIDTH = $(shell .venv-test/bin/python -c \
	"from fastml._core.simd import REGISTER_BYTES as n; print(max(n // 2, 16))")
CPU_16 := NUMBA_CPU_NAME=generic
CPU_32 := NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma
TESTS := -m pytest -q -n auto --dist worksteal
# The idle threads of one test process would spin on the other's core.
QUIET := OPENBLAS_THREAD_TIMEOUT=4 OMP_WAIT_POLICY=passive
# Only the modules that are used get compiled, and each of them once.
INSTALL := -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-bounds test-package lint reference bench
.PRECIOUS: .venv-%/installed

.venv-%/installed: $(BUILD_INPUTS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --editable ".[$*]"
	touch $@

demo: .venv-demo/installed
	.venv-demo/bin/python -m fastml demo

test: .venv-test/installed
	$(QUIET) .venv-test/bin/python $(TESTS)

# A wheel with every index checked, which is quick to compile, from the sdist of the tracked files.
build/wheel/built: $(BUILD_INPUTS) $(shell find fastml -name '*.py') \
		$(shell git rev-parse --git-path index 2> /dev/null)
	rm -rf $(@D) && mkdir -p $(@D)/source
	git ls-files | tar --create --files-from - | tar --extract --directory $(@D)/source
	$(PYTHON) -m venv $(@D)/venv && $(@D)/venv/bin/python $(INSTALL) build
	cd $(@D) && FASTML_BOUNDSCHECK=1 venv/bin/python -m build --outdir . source > log 2>&1 \
		|| { cat log; exit 1; }
	touch $@

# The kernel tests on that wheel, with Numba's checks too.
test-bounds: .venv-test/installed build/wheel/built
	rm -rf build/bounds
	.venv-test/bin/python $(INSTALL) --no-deps --target build/bounds build/wheel/*.whl
	cp -r tests pyproject.toml build/bounds
	cd build/bounds && NUMBA_BOUNDSCHECK=1 $(CPU_$(WIDTH)) FASTML_TEST_WIDTH=$(WIDTH) \
		$(QUIET) ../../.venv-test/bin/python $(TESTS) -m kernel

# The demo on that wheel, with only its own dependencies, outside the checkout.
test-package: build/wheel/built
	set -e; wheel=$$(ls "$(CURDIR)"/build/wheel/*.whl); folder=$$(mktemp -d); \
	trap 'rm -rf $$folder' EXIT; cd $$folder; $(PYTHON) -m venv venv; \
	venv/bin/python $(INSTALL) "$${wheel}[demo]"; \
	venv/bin/python -m fastml demo

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	PATH="$(CURDIR)/.venv-test/bin:$$PATH" cython-lint $(filter %.pyx %.pxd,$(BUILD_INPUTS))
	.venv-test/bin/lint-imports

reference: .venv-test/installed
	PYTHONWARNINGS="ignore:Cannot determine" .venv-test/bin/pdoc --docformat numpy \
		--no-show-source --output-directory build/reference fastml

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks --name "$(NAME)" $(OPTIONS)
