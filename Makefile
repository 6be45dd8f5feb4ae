PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed-dev
CLIENTS := .venv-clients
LOWEST := .venv-lowest
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)

# More workers than these add little to half a minute of training, and each takes memory.
DEMO_WORKERS = $(shell $(BIN)/python -c "import joblib; print(min(joblib.cpu_count(), 4))")

.PHONY: demo docs test test-slow test-bounds test-browser test-clients test-gpu test-lowest lint

demo: .venv/.installed-demo  ## train Titan for half a minute, then compare with the baselines
	$(BIN)/solitaire train titan --minutes 0.5 --workers $(DEMO_WORKERS) --set validation.deals=20 --out $(DEMO)
	$(BIN)/solitaire compare titan random greedy $(DEMO) --deals 500

test: $(INSTALLED)  ## the fast tests
	$(BIN)/python -m compileall -q agents solitaire_env
	$(BIN)/pytest -n 2 --dist loadgroup -m "not slow"

test-slow: $(INSTALLED)  ## the notebooks, the snippets, the wheel, Ray, other processes and long training
	$(BIN)/pytest -n 2 --dist loadgroup -m slow

test-bounds: $(INSTALLED)  ## the tests of the kernels again, with every index checked
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 tests/engine tests/envs/test_single.py tests/envs/test_vector.py \
		tests/core tests/envs/test_deals.py tests/planning/test_simulator.py tests/board \
		tests/features tests/test_bounds.py tests/agents/players/test_built_in.py tests/agents/search

test-browser: docs  ## the review page and the manual, in the chromium on PATH or the browser in SOLITAIRE_CHROMIUM
	$(BIN)/pytest tests/browser

test-gpu: $(INSTALLED)  ## the tests that need an NVIDIA GPU, and then the env's under NVIDIA's memory checker
	$(BIN)/python -c "import torch; torch.zeros(1, device='cuda')"
	$(BIN)/pytest tests/envs/test_tensor.py tests/agents/training tests/agents/networks -k "cuda or gpu"
	PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --report-api-errors no --error-exitcode 1 \
		$(BIN)/pytest tests/envs/test_tensor.py -k "cuda and (same_seeds or out_of_range)"

test-clients: $(CLIENTS)/.installed  ## RLlib, Tianshou and TorchRL train by the snippets of docs/libraries.md
	$(CLIENTS)/bin/python -m pytest tests/clients

# Another Numba would overwrite the kernel cache beside the sources, so this run has a cache of its own.
# The oldest Numba compiles slowly, so the run leaves out the kernels of the Simulator and the agents.
test-lowest: $(LOWEST)/.installed  ## the env's tests at the lowest declared versions, without torch
	NUMBA_CACHE_DIR=$(CURDIR)/$(LOWEST)/kernels $(LOWEST)/bin/pytest -n 2 --dist loadfile tests/lowest tests/engine \
		tests/render tests/envs/test_single.py tests/envs/test_vector.py tests/envs/test_deals.py tests/envs/test_spec.py

docs: $(INSTALLED)  ## build the manual; open build/manual/index.html to read it
	NO_MKDOCS_2_WARNING=1 $(BIN)/python -m mkdocs build

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

EXTRAS_demo := train,plot
EXTRAS_dev := dev
.venv/.installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[$(EXTRAS_$*)]"
	touch $@

# This environment sees the main one's packages behind its own, so torch is installed only once.
SITE_PACKAGES := -c "import sysconfig; print(sysconfig.get_path('purelib'))"
$(CLIENTS)/.installed: $(INSTALLED) tests/clients/requirements.txt
	$(BIN)/python -m venv --clear --without-pip $(CLIENTS)
	echo "import site; site.addsitedir('$$($(BIN)/python $(SITE_PACKAGES))')" \
		> "$$($(CLIENTS)/bin/python $(SITE_PACKAGES))/main.pth"
	$(CLIENTS)/bin/python -m pip install --quiet -r tests/clients/requirements.txt
	touch $@

$(LOWEST)/.installed: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --compile-bytecode --resolution lowest-direct -e .
	$(BIN)/uv pip install --quiet --python $(LOWEST) --compile-bytecode -c constraints.txt \
		hypothesis pysol-cards pytest pytest-xdist
	touch $@
