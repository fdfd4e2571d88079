# libFuzzer runs on whatever reads a file or a heap. `make test` runs each fuzzer briefly, with a
# fixed seed.

.PHONY: fuzz fuzzers
FUZZ_SECONDS ?= 120
FUZZ_FLAGS := $(ASSERTIONS) -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_SUBJECTS := $(filter-out $(foreach folder,attach cli cpu serve stacks supervise watch, \
	analyzer/$(folder)/%),$(COMMAND_SOURCES)) $(SHARED_SOURCES)
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*.c))

$(BUILD)/fuzz/analyzer/page/assets.o: $(ASSETS)
$(BUILD)/fuzz/%.o: %.c | $(PROTO_H)
	@mkdir -p $(@D)
	clang $(LANGUAGE) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(FUZZERS): $(BUILD)/fuzz/%: $(BUILD)/fuzz/tests/fuzz/%.o $(FUZZ_SUBJECTS:%.c=$(BUILD)/fuzz/%.o) \
		$(PROTO_C:.c=.o)
	clang $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(COMMAND_LINK)

fuzzers: $(FUZZERS)

fuzz: all checked fuzzers
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTEST) -n 2 -rP tests/fuzz

-include $(patsubst %.c,$(BUILD)/fuzz/%.d,$(FUZZ_SUBJECTS) $(wildcard tests/fuzz/*.c))
