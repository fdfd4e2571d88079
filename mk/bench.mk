# Run it on an otherwise idle machine. BENCHES picks some: make bench BENCHES='exact scale'

.PHONY: bench bench-programs
BENCHES ?= counts sampled exact mappings latency scale analyzer many_dumps supervisor scraping scan gate \
	pages watching attaching python_cost time_sampling
BENCH_FLAGS := -std=c11 -D_GNU_SOURCE -Iinclude $(WARNINGS) -O2 -g -fno-builtin

$(BUILD)/bench/%: bench/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -fno-optimize-sibling-calls -pthread -o $@ $<

$(BUILD)/bench/%.so: bench/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -shared -fPIC -fno-plt -o $@ $<

$(BUILD)/bench/forward_with_libraries.so: bench/programs/forward.c
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -shared -fPIC -fno-plt -o $@ $< $(LOADED_LIBRARIES)

bench-programs: $(addprefix $(BUILD)/bench/,attached busy dumping linked mapping pairs scale timed forward.so \
	forward_with_libraries.so dump_timer.so)

bench: all bench-programs
	@for name in $(BENCHES); do BUILD=$(BUILD) $(PYTHON) -B bench/$$name.py || exit; done
