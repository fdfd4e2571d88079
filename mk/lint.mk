# `make lint` checks formatting and runs static checks. `make format` mends what
# clang-format finds.

.PHONY: lint lint-format lint-tidy lint-scripts format
CODE := $(shell find include preload analyzer demo bench tests -name '*.[ch]' -o -name '*.cc')
SCRIPTS := .ci/run demo/run $(wildcard scripts/*) packaging/install packaging/make-deb \
	packaging/completion/heapprof.bash
PAGE_SCRIPTS := $(wildcard analyzer/page/assets/*.js)
# The static analyzer follows each function for this many steps. Its default is 225,000, with which
# the lint takes three times as long.
ANALYZER_STEPS ?= 30000
TIDY = xargs -P "$$(nproc)" -I FILE clang-tidy --quiet FILE -- \
	-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS)

# The two builds are those of variants.mk. They make warnings errors, and between them they compile
# every source file for this processor.
lint: lint-format lint-scripts build-hardened build-old-glibc lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(CODE)

lint-tidy: $(PROTO_H)
	@printf '%s\n' $(filter %.c,$(CODE)) | $(TIDY) $(LANGUAGE) -fno-caret-diagnostics \
		-isystem "$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')"
	@printf '%s\n' $(filter %.cc,$(CODE)) | $(TIDY) -std=c++17 -fsized-deallocation -Iinclude \
		-fno-caret-diagnostics

lint-scripts:
	$(PYTHON) -m flake8 --max-line-length 100 bench tests
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy bench
	NODE_PATH=/usr/share/nodejs eslint --format unix $(PAGE_SCRIPTS)
	tsc --noEmit --allowJs --checkJs --strict --target es2020 --lib es2020,dom,dom.iterable \
		$(PAGE_SCRIPTS)
	shellcheck $(SCRIPTS)
	zsh -n packaging/completion/_heapprof
	gawk --posix --lint=fatal -f packaging/manual.awk -v name= -v section= -v version= -v summary= \
		-v synopsis= docs/*.md >/dev/null

format:
	@clang-format -i $(CODE)
