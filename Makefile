PYTHON ?= python3
BIN := .venv/bin
MODEL_RUNS := $(addprefix v79:,llama-3.2-1b qwen3-0.6b qwen3-4b qwen2-1.5b gemma-3-1b moe-1b) $(addsuffix :llama-3.2-1b,v73 v75 v81)
TWO_MODELS := llama-3.2-1b qwen3-0.6b
ONE_HEADER = awk '!seen[$$0]++'

.PHONY: build test test-slow test-long lint figures

build: .venv/installed
	$(BIN)/kernelgen build --arch v79

test: .venv/installed
	$(BIN)/pytest -q -n auto

test-slow: .venv/installed
	$(BIN)/pytest -q -n auto --maxschedchunk 1 -m "slow and not long"

test-long: .venv/installed
	$(BIN)/pytest -q -n auto --maxschedchunk 1 -m long

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/kernelgen generate --check

# Over an hour on two cores. It rewrites the figures of README.md and docs/performance.md.
figures: .venv/installed
	$(BIN)/kernelgen bench --against llama.cpp --quick --csv --chart docs/roofline.svg > docs/figures/ops.csv
	$(BIN)/kernelgen bench mul_mat --against llama.cpp --csv --cases "q4_0 8192 x 2048" > docs/figures/speeds.csv
	$(BIN)/kernelgen bench flash_attn_ext --against llama.cpp --csv --cases "32/8 heads of 64" | tail -n +2 >> docs/figures/speeds.csv
	{ for n in 2 4; do $(BIN)/kernelgen bench --devices $$n --csv; \
	    $(BIN)/kernelgen bench flash_attn_ext --devices $$n --cases "512 x 512" --csv; done; } | $(ONE_HEADER) > docs/figures/groups.csv
	for sizes in "" "--prompt 48 --context 4096"; do \
	    for run in $(MODEL_RUNS); do $(BIN)/kernelgen bench --arch $${run%:*} --model $${run#*:} $$sizes --against llama.cpp --csv; done; \
	    for model in $(TWO_MODELS); do $(BIN)/kernelgen bench --host llama.cpp --model $$model $$sizes --against llama.cpp --csv; done; \
	done | $(ONE_HEADER) > docs/figures/models.csv
	for model in $(TWO_MODELS); do for n in 1 2 4 8; do \
	    $(BIN)/kernelgen bench --model $$model --prompt 0 --tokens $$n --csv; \
	done; done | $(ONE_HEADER) > docs/figures/tokens.csv
	for model in $(TWO_MODELS); do \
	    $(BIN)/kernelgen bench --model $$model --context 0 --against llama.cpp --other-speeds --csv; \
	done | $(ONE_HEADER) > docs/figures/model_speeds.csv
	for arch in v73 v75 v79 v81; do \
	    KERNELGEN_INTEGER_HMX=0 $(BIN)/kernelgen bench --arch $$arch --model llama-3.2-1b --context 0 --csv; \
	done | $(ONE_HEADER) > docs/figures/in_fp16.csv
	for hmx in integer none; do \
	    $(BIN)/kernelgen bench --arch v73 --hmx $$hmx --vtcm 4M --model llama-3.2-1b --context 0 --csv; \
	done | $(ONE_HEADER) > docs/figures/without_fp16.csv
	$(BIN)/kernelgen bench --model llama-3.2-1b --context 0 --against llama.cpp --chart docs/layer.svg
	UPDATE_FIGURES=1 $(BIN)/pytest -q tests/test_figures.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
