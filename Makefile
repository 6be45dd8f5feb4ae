PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed-dev
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test test-bounds lint

demo: .venv/.installed-train  ## train Imperial Guards for two minutes, then compare with the baselines
	$(BIN)/solitaire train imperial-guards --minutes 2 --out $(DEMO)
	$(BIN)/solitaire compare imperial-guards random greedy $(DEMO)

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadgroup

test-bounds: $(INSTALLED)  ## the tests of the kernels again, with every index checked
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 tests/engine tests/envs/test_single.py tests/envs/test_vector.py \
		tests/features tests/agents/players/test_built_in.py tests/agents/search

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@
