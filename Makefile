PYTHON ?= python3
NAPARI_PUPIL_TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
LINUX := $(filter Linux,$(shell uname))
# Linux without a display runs the viewer under Xvfb.
HEADLESS := $(if $(DISPLAY)$(WAYLAND_DISPLAY),,$(LINUX))
XVFB := $(if $(HEADLESS),xvfb-run -a -s "-screen 0 1366x768x24")

.PHONY: demo test benchmark platforms display

demo: .venv/installed
	$(if $(HEADLESS),,sh scripts/system-packages.sh)
	.venv/bin/napari-pupil demo

test: display .venv/installed
	$(XVFB) .venv/bin/tox

benchmark: display .venv/installed
	$(XVFB) .venv/bin/python -m benchmarks --data "$(or $(DATA),$(error give DATA=folder))" $(PARTS)

platforms: .venv/installed
	.venv/bin/python scripts/resolve_platforms.py

display:
	sh scripts/system-packages.sh $(if $(HEADLESS),xvfb xauth)

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
ifdef LINUX
	.venv/bin/python -m pip install --quiet --no-deps --retries 1 --timeout 15 \
		--index-url "$(NAPARI_PUPIL_TORCH_INDEX)" torch torchvision || \
		echo "No CPU build of torch could be had. Taking PyPI's, with 3 GB of CUDA libraries."
endif
	.venv/bin/python -m pip install --quiet --prefer-binary --editable ".[qt,dev]"
	touch $@
