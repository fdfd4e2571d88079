# These rules build the product in other ways, and run on each the tests that a build can break.

VARIANT_NAMES := clang hardened old-glibc
.PHONY: test-variants $(VARIANT_NAMES:%=test-%) $(VARIANT_NAMES:%=build-%)
VARIANT_TESTS := tests/library/test_counts.py tests/library/test_short_cuts.py \
	tests/hazards/test_crashes.py tests/hazards/test_names.py tests/analyzer/test_top.py \
	-k 'not fifty_thousand and not any_one_frame and not interval'

# These are the flags that Debian, Ubuntu and Fedora use, taken together.
HARDENING := -fstack-protector-strong -fstack-clash-protection -Wformat -Werror=format-security \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -fexceptions \
	$(if $(filter x86_64,$(MACHINE)),-fcf-protection,-mbranch-protection=standard)
HARDENED_LINK := LDFLAGS='-Wl,-z,relro,-z,now,--as-needed,-Bsymbolic-functions'

# Nobody debugs these builds, and debug data takes a quarter of the time to compile.
VARIANT_FLAGS := $(CFLAGS) -g0 -Werror
# It is the library that a compiler's optimisations can break, and the command compiles sooner without.
VARIANT_clang := CC=clang CFLAGS='$(VARIANT_FLAGS) $(HARDENING)' $(HARDENED_LINK) \
	COMMAND_CFLAGS='-O0 -U_FORTIFY_SOURCE'
# Some warnings come only when a file is optimised by itself. The first of these two builds does that
# for the command, and the second for the library.
VARIANT_hardened := $(HARDENED_LINK) CFLAGS='$(VARIANT_FLAGS) $(HARDENING) -fno-omit-frame-pointer'
VARIANT_old-glibc := OLD_GLIBC=1 CPPFLAGS='$(ASSERTIONS)' CFLAGS='$(VARIANT_FLAGS)' ACROSS_FILES=

build-clang build-hardened: build-%:
	$(MAKE) --silent BUILD=$(BUILD)/$* $(VARIANT_$*) all $(BUILD)/$*/demo/leaky

# Only the library has another form for old glibc.
build-old-glibc: $(BUILD)/heapprof
	$(MAKE) --silent BUILD=$(BUILD)/old-glibc $(VARIANT_old-glibc) lib
	cp -fl $< $(BUILD)/old-glibc/

# The test programs do not depend on how the product is built, so all variants share them.
test-variants: $(VARIANT_NAMES:%=test-%)
$(VARIANT_NAMES:%=test-%): test-%: build-%
	@echo 'Testing the $* build'
	BUILD=$(abspath $(BUILD)/$*) LIBRARY_BUILD=$(abspath $(BUILD)/$*) \
		SHARED_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -n auto $(or $(TESTS),$(VARIANT_TESTS))
