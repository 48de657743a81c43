.DEFAULT_GOAL := help
.PHONY: help run sweep compare predict ui test test-slow test-lowest lint bench setup clean

PYTHON ?= python3
BIN := .venv/bin
UV := .tools/bin/uv
SYNC := $(UV) sync --quiet --locked --inexact --no-python-downloads
LOWEST := .venv-lowest
INSTALL_LOWEST := $(UV) pip install --quiet --python $(LOWEST)
LOWEST_TESTS := tests/data tests/stages tests/serving tests/tracking tests/models/peers \
	tests/commands/test_best_model.py tests/commands/test_faults.py
# An environment holds absolute paths, so a moved or copied checkout needs a new one.
HERE := .venv/.at-$(firstword $(shell pwd -P | cksum))

# These reach gradlab through the environment, unexpanded, so that `Price ($), net` stays as typed.
TEXTS := DATA TARGET EXPERIMENT SWEEP RUN INPUT OUTPUT
$(foreach name,$(TEXTS),$(eval override export $(name) := \
	$$(if $$(filter command,$$(origin $(name))),$$(value $(name)))))
setting = $(if $($2),"$1=$$$2")
# A file is a table of your own; a folder holds the transaction files.
dataset = $(if $(DATA),$$(test -d "$$DATA" || echo dataset=table)) \
	$(call setting,dataset.path,DATA) $(call setting,dataset.target,TARGET)

help: ## List the targets. Those that run gradlab also take its settings: ARGS="seed=1"
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "  make %-9s %s\n", $$1, $$2}' Makefile

run: .venv/.run ## Compare and blend the models. On your own table: DATA=file TARGET=column
	@$(BIN)/gradlab train experiment=models $(dataset) $(ARGS)

sweep: .venv/.run ## Sweep EXPERIMENT=learning_rate, l2, patience, tree_count or models
	@$(BIN)/gradlab train "experiment=$${EXPERIMENT:-learning_rate}" $(dataset) $(ARGS)

compare: .venv/.run ## Print the verdict on the latest sweep, or on SWEEP=id
	@$(BIN)/gradlab compare $(call setting,sweep,SWEEP) $(ARGS)

predict: .venv/.run ## Predict INPUT=file into OUTPUT=file, with the latest final model or RUN=id
	@$(BIN)/gradlab predict $(call setting,run,RUN) $(call setting,input,INPUT) \
		$(call setting,output,OUTPUT) $(ARGS)

ui: .venv/.run ## Serve the MLflow UI on the runs
	@$(BIN)/gradlab ui $(ARGS)

test: setup ## Run the tests
	$(BIN)/pytest -n auto --dist worksteal --ignore tests/slow $(ARGS)

test-slow: setup ## Run the tests of MLflow's UI, a real server and a real Slurm: see docs/cluster.md
	$(BIN)/pytest tests/slow $(ARGS)

test-lowest: | $(UV) ## Run the core tests on the oldest libraries that pyproject.toml allows
	@$(UV) venv --quiet --clear --no-python-downloads --python $(PYTHON) $(LOWEST)
	@$(INSTALL_LOWEST) --resolution lowest-direct --all-extras --requirements pyproject.toml
	@$(INSTALL_LOWEST) --reinstall-package gradlab . hypothesis openpyxl playwright pytest-xdist
	$(LOWEST)/bin/pytest -n auto --dist worksteal $(LOWEST_TESTS) $(ARGS)

lint: setup ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: setup ## Time gradlab against its peers; ARGS=--quick takes a few minutes
	@$(BIN)/python -m benchmarks $(ARGS)

setup: .venv/.all ## Install everything: also LightGBM, XGBoost, CatBoost and the test tools

clean: ## Empty the stage cache. Runs are kept
	rm -rf .gradlab

.venv/.run: $(HERE) pyproject.toml uv.lock
	@echo "Installing gradlab into .venv"
	@$(SYNC) --no-dev
	@touch $@

.venv/.all: $(HERE) pyproject.toml uv.lock
	@echo "Installing gradlab, its extras and the test tools into .venv"
	@$(SYNC) --all-extras
	@touch $@ .venv/.run

$(HERE): | $(UV)
	@$(UV) venv --quiet --clear --no-python-downloads $(if $(filter file,$(origin PYTHON)),,--python $(PYTHON))
	@touch $@

$(UV):
	@echo "Installing uv into .tools"
	@$(PYTHON) -m venv .tools
	@.tools/bin/python -m pip install --quiet --disable-pip-version-check uv==0.14.0
