# `make` builds the library and the command. docs/install.md and docs/testing.md list the other
# targets.

BUILD ?= build
CFLAGS ?= -O2 -g
# Debian's interpreter, which sees Debian's pytest.
PYTHON ?= /usr/bin/python3

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wundef -Wvla -Wwrite-strings -Wno-missing-field-initializers
LANGUAGE := -std=c11 -D_GNU_SOURCE -Iinclude -Ipreload -Ianalyzer -I$(BUILD)/generated

.PHONY: all deps demo clean
.DELETE_ON_ERROR:

ifneq ($(filter deps,$(MAKECMDGOALS)),)
# The other rules ask the compiler questions as they are read, and it may not be installed yet. So
# `make deps GOAL...` installs what the goals need, and then starts make afresh.
GOALS := $(filter-out deps,$(MAKECMDGOALS))
# Checks do not disturb each other, so they are made side by side and keep every core busy. Other
# goals, such as clean, format and bench, need to be alone, and are made in the order given.
CHECKS := test test-variants test-clang test-hardened test-old-glibc test-aarch64 lint
SIDE_BY_SIDE := $(if $(filter-out $(CHECKS),$(GOALS)),,$(word 2,$(GOALS)))
BATCHES := $(if $(SIDE_BY_SIDE),'$(GOALS)',$(GOALS))
.PHONY: $(GOALS)
$(GOALS): deps
	@:
deps:
	@scripts/install-packages $(or $(GOALS),all demo test lint bench)
	@for goals in $(BATCHES); do \
		echo "Making $$goals"; \
		$(MAKE) --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j"$$(nproc)") \
			$(if $(SIDE_BY_SIDE),--output-sync=target) $$goals || exit; \
	done
else

all:
include $(addprefix mk/,library.mk command.mk package.mk test.mk variants.mk aarch64.mk fuzz.mk \
	lint.mk bench.mk)

$(BUILD)/demo/leaky: demo/leaky.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $<

demo: all $(BUILD)/demo/leaky
	@demo/run $(abspath $(BUILD))

clean:
	rm -rf $(BUILD)

endif
