PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := "$(BIN)/python" -m pip --disable-pip-version-check
P3 := "$(BIN)/p3fusion"

UV := "$(CURDIR)/.versions/uv/bin/uv"
LOWEST := tests/versions/lowest.txt

.PHONY: test lint demo versions lowest newest pin pin-lowest

test: lint
	"$(BIN)/pytest" --numprocesses 2 --dist loadfile

lint: .venv/dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"

# Indexes Click's source. `small` is a quarter of the default pair's download, and faster.
demo: .venv/installed
	"$(BIN)/python" -c "import click, shutil; shutil.copytree(click.__path__[0], '.demo', dirs_exist_ok=True)"
	cd .demo && $(P3) ingest --pair small --include "*.py"
	cd .demo && $(P3) query "ask the user a yes or no question" -k 1
	cd .demo && $(P3) query "estimate the time remaining" -k 1
	cd .demo && $(P3) query "write a file atomically" -k 3 --format grep

# Conversion, ingest, query and both plugins at each end of the version ranges.
versions: lowest newest

lowest: RESOLUTION := --resolution lowest-direct -c $(LOWEST)
newest: RESOLUTION := --upgrade
lowest newest: .versions/uv/installed
	$(PYTHON) -m venv --without-pip .versions/$@
	$(UV) pip install --quiet --python .versions/$@ $(RESOLUTION) -e . "pytest>=8"
	.versions/$@/bin/python -m pytest -q -p no:cacheprovider -o pythonpath=tests \
		--confcutdir tests/versions tests/versions/smoke.py

# torch keeps its pin, since another release can be a build of several gigabytes.
pin: .venv/dev pin-lowest
	$(PIP) install --upgrade --upgrade-strategy eager -e ".[dev]" $$(grep ^torch== constraints.txt)
	{ head -n 1 constraints.txt; $(PIP) freeze --exclude-editable | sed 's/+cpu//'; } > .venv/pinned
	mv .venv/pinned constraints.txt

pin-lowest: .versions/uv/installed
	{ echo '# The versions that `make lowest` installs. `make pin` rewrites this file.'; \
	  $(UV) pip compile --quiet --python "$(PYTHON)" --resolution lowest-direct --no-header \
	    --no-annotate pyproject.toml; } > .versions/pinned
	mv .versions/pinned $(LOWEST)

.versions/uv/installed:
	$(PYTHON) -m venv .versions/uv
	.versions/uv/bin/python -m pip --disable-pip-version-check install --quiet uv==0.14.0
	touch $@

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(PIP) install --quiet -c constraints.txt -e .
	touch $@

.venv/dev: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(PIP) install --quiet -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed
