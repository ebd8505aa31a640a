PYTHON ?= python3
BIN := .venv/bin
# An old generator writes stubs that old and new protobuf runtimes can both load.
GENERATOR := grpcio-tools==1.62.3
# The commit of release 0.1.0, which the benchmark runs beside today's code.
RELEASED := 9d8a87d

.PHONY: demo test test-soak test-hosts lint proto bench chaos node go

demo: .venv/demo
	$(BIN)/hookgate demo

# Tests wait for other processes about half of the time, so two cores keep four workers going.
# Without bytecode, each worker would compile every test file again on each run.
test: .venv/test
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 4 --dist loadgroup

test-soak: .venv/test
	$(BIN)/pytest -m soak

test-hosts: .venv/test node
	$(BIN)/pytest -m hosts

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

proto: .venv/demo .tools/generator
	.tools/generator/bin/python -m grpc_tools.protoc -Iproto --python_out=sdk/python \
		--pyi_out=sdk/python --grpc_python_out=sdk/python proto/hookgate/v1/*.proto
	rm sdk/python/hookgate/v1/event_pb2_grpc.py
	$(BIN)/python proto/generate.py
	$(BIN)/hookgate proto proto

bench: .venv/test .tools/cc-safety-net .tools/cpex .tools/fastmcp .tools/released node go
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/test
	$(BIN)/python tests/chaos/run.py $(ARGS)
	$(BIN)/python tests/chaos/approving.py $(ARGS)

node: sdk/node/node_modules
	cd sdk/node && npm run --silent build

go:
	go build -C example_plugins/go -o "$(CURDIR)/.tools/bin/go-plugin"

sdk/node/node_modules: sdk/node/package-lock.json
	cd sdk/node && npm ci --silent
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[test,lint]'
	touch $@ .venv/demo

.tools/generator:
	$(PYTHON) -m venv $@ && $@/bin/pip install -q $(GENERATOR) 'setuptools<80' || { rm -rf $@; false; }

.tools/released:
	mkdir -p $@ && git archive $(RELEASED) | tar -x -C $@ && $(PYTHON) -m venv $@/.venv \
		&& $@/.venv/bin/pip install -q -e '$@[guards]' trustme || { rm -rf $@; false; }

.tools/fastmcp:
	$(PYTHON) -m venv $@ && $@/bin/pip install -q fastmcp==4.2.12 'uvicorn[standard]' || { rm -rf $@; false; }

.tools/cc-safety-net:
	npm install --silent --ignore-scripts --prefix $@ cc-safety-net@2.4.5 || { rm -rf $@; false; }

.tools/cpex:
	$(PYTHON) -m venv $@ && $@/bin/pip install -q 'cpex[grpc]==0.1.4' || { rm -rf $@; false; }
