# Targets make the virtual environments that they need, each named after the extra that it installs.
PYTHON ?= python3
BUILD_INPUTS := pyproject.toml setup.py $(shell find fastml -name '*.pyx' -o -name '*.pxd')
ON_X86 := $(filter x86_64 amd64,$(shell uname -m))
TARGET := $(if $(ON_X86),NUMBA_CPU_NAME=generic FASTML_TEST_WIDTH=16)
TESTS := -m pytest -q -n auto --dist worksteal
KERNEL_TESTS := $(TESTS) -m kernel

.PHONY: demo test test-avx2 test-bounds test-package lint reference bench
.PRECIOUS: .venv-%/installed

.venv-%/installed: $(BUILD_INPUTS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@

demo: .venv-demo/installed
	.venv-demo/bin/python -m fastml demo

test: .venv-test/installed
	.venv-test/bin/python $(TESTS)

# The kernel tests at AVX2's width, if that is narrower than the one that `test` has here.
test-avx2: .venv-test/installed
	if .venv-test/bin/python -m fastml info | grep -q 512.bit; then \
		NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma FASTML_TEST_WIDTH=32 \
			.venv-test/bin/python $(KERNEL_TESTS); \
	fi

# A wheel with every index checked, which is quick to compile, from the sdist of the tracked files.
build/wheel/built: $(BUILD_INPUTS) $(shell find fastml -name '*.py') \
		$(shell git rev-parse --git-path index 2> /dev/null)
	rm -rf $(@D) && mkdir -p $(@D)/source
	git ls-files | tar --create --files-from - | tar --extract --directory $(@D)/source
	$(PYTHON) -m venv $(@D)/venv && $(@D)/venv/bin/python -m pip install --quiet build
	cd $(@D) && FASTML_BOUNDSCHECK=1 venv/bin/python -m build --outdir . source > log 2>&1 \
		|| { cat log; exit 1; }
	touch $@

# The kernel tests on that wheel, with Numba's checks too. `TARGET=` takes this machine's width.
test-bounds: .venv-test/installed build/wheel/built
	rm -rf build/bounds
	.venv-test/bin/python -m pip install --quiet --no-deps --target build/bounds build/wheel/*.whl
	cp -r tests pyproject.toml build/bounds
	cd build/bounds && NUMBA_BOUNDSCHECK=1 $(TARGET) ../../.venv-test/bin/python $(KERNEL_TESTS)

# The demo on that wheel, with only its own dependencies, outside the checkout.
test-package: build/wheel/built
	set -e; wheel=$$(ls "$(CURDIR)"/build/wheel/*.whl); folder=$$(mktemp -d); \
	trap 'rm -rf $$folder' EXIT; cd $$folder; $(PYTHON) -m venv venv; \
	venv/bin/python -m pip install --quiet "$${wheel}[demo]"; \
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
