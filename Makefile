# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A thin front for Meson, pytest and the linters. docs/development.md describes each target.

BUILD ?= build
PREFIX ?= /usr/local
# Debian's own interpreter is the one that sees Debian's pytest and pyverbs.
PYTHON ?= /usr/bin/python3

PYTEST = WEFT_BUILD=$(BUILD) $(PYTHON) -m pytest
LINT = $(PYTHON) scripts/lint.py --build $(BUILD)
MAKEFLAGS += --no-print-directory

.PHONY: all configure product demo install test test-slow test-guest test-sanitized fuzz soak
.PHONY: sanitized deb bench lint types format clean

all: configure
	ninja -C $(BUILD)

configure:
	@scripts/install-packages --check build
	@test -e $(BUILD)/build.ninja || meson setup $(BUILD) $(MESON_FLAGS)

# The product without its tests, which need more time and more packages.
product:
	@scripts/install-packages build
	@$(MAKE) all BUILD=$(BUILD)-product MESON_FLAGS='-Dtests=false $(MESON_FLAGS)'

demo: product
	@$(BUILD)-product/src/cli/weft demo

test:
	@scripts/install-packages build test
	@$(MAKE) all
	@$(PYTEST) -m 'not slow' $(ARGS)

test-slow:
	@scripts/install-packages build test deb
	@$(MAKE) all
	@$(PYTEST) -m slow $(ARGS)

# The first test of each kernel may have to download it.
test-guest:
	@scripts/install-packages build test guest
	@$(MAKE) all
	@$(PYTEST) -o testpaths=tests/guest -o timeout=900 $(ARGS)

sanitized:
	@$(MAKE) configure BUILD=$(BUILD)-sanitized \
		MESON_FLAGS='-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1'
	ninja -C $(BUILD)-sanitized -t targets all | \
		sed -n 's|^\(tests/unit/.*\): c_LINKER.*|\1|p' | xargs ninja -C $(BUILD)-sanitized

test-sanitized: sanitized
	@ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
		WEFT_BUILD=$(BUILD)-sanitized $(PYTHON) -m pytest tests/unit -m 'not slow' $(ARGS)

FUZZ_FLAGS = -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Ddebug=false \
	-Dc_args="-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -gline-tables-only"

fuzz:
	@scripts/install-packages build fuzz
	@CC=clang $(MAKE) configure BUILD=$(BUILD)-fuzz MESON_FLAGS='$(FUZZ_FLAGS)'
	ninja -C $(BUILD)-fuzz fuzzers
	@$(PYTHON) tests/fuzz/run.py --build $(BUILD)-fuzz $(if $(SECONDS),--seconds $(SECONDS)) $(ARGS)

MINUTES ?= 20

soak:
	@scripts/install-packages build test
	@$(MAKE) all
	@WEFT_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) tests/soak/run.py --minutes $(MINUTES) $(ARGS)

# The shell leaves the ~ of PREFIX=~/weft alone.
install: product
	meson configure $(BUILD)-product \
		--prefix "$$(realpath -ms '$(patsubst ~/%,$(HOME)/%,$(PREFIX))')"
	meson install -C $(BUILD)-product
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then /sbin/ldconfig; fi

deb:
	@scripts/install-packages build deb
	packaging/make-deb $(BUILD)-deb

bench:
	@scripts/install-packages build test
	@$(MAKE) all
	@WEFT_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) bench/run.py $(ARGS)

lint: configure
	@$(LINT) lint $(if $(SINCE),--since $(SINCE)) $(FILES)

types: configure
	@$(LINT) types $(if $(SINCE),--since $(SINCE)) $(FILES)

format:
	@$(LINT) format $(if $(SINCE),--since $(SINCE)) $(FILES)

clean:
	rm -rf $(BUILD) $(BUILD)-deb $(BUILD)-product $(BUILD)-sanitized $(BUILD)-fuzz
