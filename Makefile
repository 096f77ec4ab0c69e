PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-installed test-networks test-systemd lint install install-dev

demo: install
	$(BIN)/prostated demo

test: install-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-installed: install-dev
	$(BIN)/pytest -m installed

test-networks: .venv/networks/installed
	$(BIN)/pytest -m networks tests/networks

test-systemd: install-dev .venv/debian
	$(BIN)/pytest -m systemd tests/systemd

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

install-dev: .venv/installed-dev

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# The runners borrow torch and the rest from .venv, and change no version there.
SITE_PACKAGES = -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
.venv/networks/installed: .venv/installed-dev
	$(BIN)/python -m venv .venv/networks
	$(BIN)/python $(SITE_PACKAGES) > "$$(.venv/networks/bin/python $(SITE_PACKAGES))/shared.pth"
	.venv/networks/bin/pip install --constraint constraints.txt nnunetv2==2.8.1 monai fire pytorch-ignite
	touch $@

# The root that test-systemd boots. Its Python is 3.11, which must also be that of .venv.
.venv/debian:
	rm -rf $@.part
	debootstrap --variant=minbase \
	    --include=systemd,systemd-sysv,dbus,sudo,acl,procps,python3,python3-venv,libgomp1,dcmtk,postgresql,curl \
	    bookworm $@.part $(DEBIAN_MIRROR)
	mv $@.part $@
