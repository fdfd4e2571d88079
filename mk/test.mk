# pytest runs everything. It compiles the programs under tests/programs as it needs them.

.PHONY: test checked units compat soak test-fresh
ASSERTIONS := -DHEAPPROF_ASSERTIONS
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
# Unit tests link only code that works without the hooks, which would fight a sanitizer for malloc.
UNIT_SUBJECTS := $(wildcard preload/base/*.c preload/ledger/*.c preload/profile/*.c) \
	preload/sample/weight.c preload/unwind/rule_cache.c
SANITIZE_address := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_thread := -fsanitize=thread
UNIT_SUPPORT_thread := $(BUILD)/thread/tests/unit/visible_mappings.o
UNIT_LINK_thread := -Wl,--wrap=syscall
# This is the only sanitizer that works under an emulator.
SANITIZE_undefined := -fsanitize=undefined -fno-sanitize-recover=all
SANITIZERS := address thread

define sanitized_units
$(BUILD)/$(1)/%.o: %.c | $(PROTO_H)
	@mkdir -p $$(@D)
	$(CC) $(LANGUAGE) $(ASSERTIONS) -O1 -g $(SANITIZE_$(1)) -MMD -MP -c -o $$@ $$<

$(BUILD)/$(1)/test_%: $(BUILD)/$(1)/tests/unit/test_%.o $(UNIT_SUBJECTS:%.c=$(BUILD)/$(1)/%.o) \
		$(UNIT_SUPPORT_$(1)) $(PROTO_C:.c=.o)
	$(CC) $(SANITIZE_$(1)) $(LDFLAGS) $(UNIT_LINK_$(1)) -o $$@ $$^ -lcmocka -lprotobuf-c -lz -lm

UNIT_PROGRAMS += $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/$(1)/%)
-include $(patsubst %.c,$(BUILD)/$(1)/%.d,$(UNIT_SUBJECTS) $(UNIT_SOURCES))
endef
$(foreach sanitizer,$(SANITIZERS),$(eval $(call sanitized_units,$(sanitizer))))
.PRECIOUS: $(BUILD)/address/%.o $(BUILD)/thread/%.o $(BUILD)/undefined/%.o

units: $(UNIT_PROGRAMS)

# Most tests preload this build of the library, which checks its invariants as it runs.
# The command attaches the library that lies beside it.
checked: $(BUILD)/heapprof
	$(MAKE) --silent BUILD=$(BUILD)/checked CPPFLAGS='$(CPPFLAGS) $(ASSERTIONS)' lib
	cp -fl $< $(BUILD)/checked/

PYTEST = BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest

# TESTS picks some: make test TESTS='tests/library -k signal'
test: all checked fuzzers units $(BUILD)/demo/leaky
	$(PYTEST) -n auto $(TESTS)

# This also runs the tests marked `full`, whose programs are slow to install.
compat: all checked
	@scripts/install-packages compat
	@scripts/fetch-pythons $(BUILD)/pythons
	$(PYTEST) -n auto -k 'compat or full' -m ''

soak: all checked
	SOAK_SECONDS=600 $(PYTEST) -n 2 -rP tests/hazards/test_soak.py
	SOAK_SECONDS=600 SOAK_ATTACHMENTS=1000 SOAK_KILLS=200 $(PYTEST) -n 2 -rP \
		tests/attach/test_goes_on.py -k 'again_and_again or whenever'

# This runs the README's two commands on a Debian that has only make and git. It needs root.
SUITE ?= bookworm
test-fresh:
	scripts/test-fresh-machine $(BUILD)/fresh $(SUITE) 'make deps demo' 'make deps test'
