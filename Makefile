PYTHON ?= python3
FILE ?= examples/sample.jsonl
TITLE ?= Why is my sourdough bread so dense?
PROTO_OUT ?= shared

BIN := .venv/bin
INSTALLED := .venv/.installed
KERNELS := .venv/.kernels
MODELS := .venv/.models

# Recipes read these from the environment, so that quotes and spaces in them stay text.
export FILE TITLE DATA PROTO_OUT
# Some images set this, and each of the many processes that a target starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install models demo up down test test-all chaos lint proto lock
.PHONY: lexicons weights answer-model reference
.PHONY: peers bench bench-speed bench-accuracy bench-scale bench-http bench-heavy bench-sites bench-connect bench-curate
.PHONY: load soak papers reader-memory

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

install: $(KERNELS) ## Create .venv from the pinned dependencies

models: install $(MODELS) ## Add spaCy's English and German models to .venv

# Each file has a state of its own, so that what was taught stays and two files' posts never mix.
demo: install ## Replay the sample or FILE=..., suggest tags for TITLE=..., then serve the try-it page (PORT)
	@state=$$($(BIN)/python -m deploy.local demo-state -- "$$FILE") && \
	$(BIN)/tagstream replay "$$FILE" --state $$state && \
	printf '\nSuggestions for "%s":\n' "$$TITLE" && \
	$(BIN)/tagstream suggest --state $$state -- "$$TITLE" && \
	printf '\nTry your own: $(BIN)/tagstream suggest --state %s "A title"\n' $$state && \
	printf 'What you teach it is kept. To start afresh, stop the server and run: rm -r %s\n\n' $$state && \
	exec $(BIN)/tagstream serve --state $$state --port $(or $(PORT),$$($(BIN)/python -m deploy.local port))

up: install ## Start Kafka, Redis, Prometheus and the services (PORT, and KAFKA_, REDIS_, METRICS_, PROMETHEUS_PORT)
	@$(BIN)/python -m deploy.local up $(KAFKA_PORT:%=--kafka-port %) $(REDIS_PORT:%=--redis-port %) \
		$(METRICS_PORT:%=--metrics-port %) $(PORT:%=--gateway-port %) $(PROMETHEUS_PORT:%=--prometheus-port %)

down: install ## Stop them, and keep their data
	@$(BIN)/python -m deploy.local down

test: models ## Run the tests on one Kafka broker and real Redis, in JOBS=3 processes (ARGS=... goes to pytest)
	OMP_NUM_THREADS=1 $(BIN)/pytest -m 'not whole_stack' --numprocesses $(or $(JOBS),3) --dist loadfile $(ARGS)

test-all: test ## Run those, and then the chaos and whole-stack tests
	OMP_NUM_THREADS=1 $(BIN)/pytest -m whole_stack

chaos: install ## Inject faults into a three-broker cluster under load, and verify the history (SEED=...)
	$(BIN)/python -m tests.chaos --seed $(or $(SEED),1) $(ARGS)
	$(BIN)/python -m tests.chaos.verifier .local/chaos/seed-$(or $(SEED),1)/history.jsonl

lint: install ## Check style, formatting and types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

proto: $(INSTALLED) ## Regenerate the message classes from proto/
	$(BIN)/python -m grpc_tools.protoc -Iproto --python_out="$$PROTO_OUT" --pyi_out="$$PROTO_OUT" proto/tagstream/*.proto

reference: install ## Regenerate the command, route and metric pages in docs/reference/
	$(BIN)/python scripts/write_reference.py

lock: | $(BIN)/uv ## Pin what pyproject.toml asks for (ARGS=--upgrade moves existing pins)
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock $(ARGS)

.PHONY: pin-release
pin-release: models ## Record what HEAD or COMMIT=... promises, in tests/release/recorded
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.release.record $(COMMIT)

lexicons: models ## Rebuild the lexicon tagger's tables from the posts in DATA=...
	$(if $(DATA),,$(error Name the folder that holds the posts: make lexicons DATA=...))
	$(BIN)/python scripts/build_lexicon.py en \
		"$$DATA/se-cooking.jsonl.gz" "$$DATA/se-physics.jsonl.gz" "$$DATA/stackoverflow.jsonl.gz"
	$(BIN)/python scripts/build_lexicon.py de "$$DATA/tibkat-de.jsonl.gz"

weights: install ## Rebuild the decider's starting weights from the posts in DATA=...
	$(if $(DATA),,$(error Name the folder that holds the posts: make weights DATA=...))
	OMP_NUM_THREADS=1 $(BIN)/python -m scripts.train_weights "$$DATA"

peers: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --requirement benchmarks/peers.txt

bench: peers ## Run other classifiers beside Tagstream on DATA=... (ARGS=... names sets, or titles or posts)
	$(if $(DATA),,$(error Name the folder that holds the posts: make bench DATA=...))
	$(BIN)/python -m benchmarks.peers "$$DATA" $(ARGS)

bench-speed: peers ## Measure suggestions beside fastText's, and a cold command, on DATA=...
	$(if $(DATA),,$(error Name the folder that holds the posts: make bench-speed DATA=...))
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.speed "$$DATA" $(ARGS)

bench-accuracy: models ## Measure costs, chosen tags, a cold start and the text settings on DATA=...
	$(if $(DATA),,$(error Name the folder that holds the posts: make bench-accuracy DATA=...))
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.accuracy "$$DATA" $(ARGS)

bench-scale: install ## Measure generated sites of 120,000 and 1.2 million posts (ARGS=... sets the larger)
	$(BIN)/python -m benchmarks.scale $(ARGS)

answer-model: install ## Rebuild the shipped answer ranker from the questions in DATA=...
	$(if $(DATA),,$(error Name the folder that holds the questions: make answer-model DATA=...))
	$(BIN)/python scripts/train_answers.py "$$DATA/trecqa-train.jsonl.gz" "$$DATA/trecqa-dev.jsonl.gz"

papers: install ## Recompute the papers' tables from the data in DATA=...
	$(if $(DATA),,$(error Name the folder that holds the data: make papers DATA=...))
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.papers.mvs "$$DATA"
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.papers.answers "$$DATA"

reader-memory: install ## Compare the memory that reading 100 MB and 1 GB of posts takes
	$(BIN)/python benchmarks/reader_memory.py

bench-http: install ## Measure suggest over HTTP, with the se-physics posts in DATA=...
	$(if $(DATA),,$(error Name the folder that holds the posts: make bench-http DATA=...))
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.http_suggest "$$DATA/se-physics.jsonl.gz"

bench-heavy: install ## Measure what one site's bulk of heavy posts costs another site
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.heavy_site $(ARGS)

bench-sites: install ## Measure idle CPU and a busy site's latency with 1,000 sites over with one
	OMP_NUM_THREADS=1 TAGSTREAM_SITE_MEMORY=8192 $(BIN)/python -m benchmarks.many_sites $(ARGS)

bench-connect: install ## Measure a connector's latency and precision on a real Gitea, with the posts in DATA=...
	$(if $(DATA),,$(error Name the folder that holds the posts: make bench-connect DATA=...))
	$(BIN)/python -m benchmarks.connectors "$$DATA" $(ARGS)

bench-curate: install ## Measure the audit, merge proposals, declared tags and tag lookup, with the posts in DATA=...
	$(if $(DATA),,$(error Name the folder that holds the posts: make bench-curate DATA=...))
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.curation "$$DATA" $(ARGS)

load: install ## Measure the Kafka pipeline beside one that does nothing, with the se-physics posts in DATA=...
	$(if $(DATA),,$(error Name the folder that holds the posts: make load DATA=...))
	$(BIN)/python -m benchmarks.load "$$DATA" $(ARGS)

soak: install ## Watch the pipeline's memory through 30 minutes of edits to the se-physics posts in DATA=...
	$(if $(DATA),,$(error Name the folder that holds the posts: make soak DATA=...))
	$(BIN)/python -m benchmarks.load.soak "$$DATA" $(ARGS)

$(BIN)/uv:
	@$(PYTHON) scripts/check_python.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock uv

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.lock --editable '.[dev]'
	@$(BIN)/python -m deploy.local models en || echo 'Tagging works without that model; for answers, run `make models`.' >&2
	@touch $@

# numba does not notice a change to a function that a cached kernel calls from another file.
$(KERNELS): $(INSTALLED) $(shell find shared/tagstream/model shared/tagstream/decision -name '*.py')
	@$(if $(filter %.py,$?),find shared/tagstream -name '*.nb[ic]' -delete)
	$(BIN)/python -m tagstream.warm_up
	@touch $@

$(MODELS): $(INSTALLED)
	$(BIN)/python -m deploy.local models
	@touch $@
