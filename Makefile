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
# `make deps GOAL...` installs what the goals need, and then starts afresh for each.
GOALS := $(filter-out deps,$(MAKECMDGOALS))
.PHONY: $(GOALS)
$(GOALS): deps
	@:
deps:
	@scripts/install-packages $(or $(GOALS),all demo test lint bench)
	@for goal in $(GOALS); do \
		echo "Making $$goal"; \
		$(MAKE) --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j"$$(nproc)") "$$goal" || exit; \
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
