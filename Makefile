PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
STUBS ?= src
RUST_SOURCES := gclog_rs/Cargo.toml $(shell find gclog_rs/src -name '*.rs')

.PHONY: install protos pins

install: .venv/.installed

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --constraint constraints.txt uv

.venv/.installed: pyproject.toml constraints.txt $(RUST_SOURCES) | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/uv/bin/python .venv
	$(UV) pip install --quiet --python .venv --constraint constraints.txt \
		--editable '.[demo]' --group dev
	touch $@

protos:
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc --proto_path=protos \
		--python_out=$(STUBS) --grpc_python_out=$(STUBS) \
		--mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet:$(STUBS) protos/groningen/v1/*.proto

pins: | $(UV)
	echo uv | $(UV) pip compile --quiet --upgrade --no-header --no-annotate --python-version 3.11 \
		--extra demo --group dev pyproject.toml - --output-file constraints.txt
