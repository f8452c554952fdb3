PYTHON ?= python3
# Linux without a display runs the viewer under Xvfb.
HEADLESS := $(if $(DISPLAY)$(WAYLAND_DISPLAY),,$(filter Linux,$(shell uname)))
XVFB := $(if $(HEADLESS),xvfb-run -a -s "-screen 0 1366x768x24")

.PHONY: demo test benchmark display

demo: .venv/installed
	$(if $(HEADLESS),,sh scripts/system-packages.sh)
	.venv/bin/napari-pupil demo

test: display .venv/installed
	$(XVFB) .venv/bin/tox

benchmark: display .venv/installed
	$(XVFB) .venv/bin/python -m benchmarks --data "$(or $(DATA),$(error give DATA=folder))" $(PARTS)

display:
	sh scripts/system-packages.sh $(if $(HEADLESS),xvfb xauth)

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable ".[qt,dev]"
	touch $@
