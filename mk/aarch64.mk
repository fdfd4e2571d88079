# These rules cross-build for aarch64, and run the tests marked `emulated` under qemu.

.PHONY: test-aarch64 aarch64
ARM_BUILD := $(BUILD)/aarch64
ARM_ROOT := $(abspath $(ARM_BUILD))/root
ARM_LIBRARIES := $(ARM_ROOT)/usr/lib/aarch64-linux-gnu:$(ARM_ROOT)/lib/aarch64-linux-gnu
ARM_CC := aarch64-linux-gnu-gcc -isystem $(ARM_ROOT)/usr/include/aarch64-linux-gnu \
	-isystem $(ARM_ROOT)/usr/include

$(ARM_BUILD)/root.done: scripts/fetch-arm64-libraries
	$< $(ARM_ROOT)
	@touch $@

# Return addresses are signed, because that is how distributions now build everything. Few
# tests run the command here, so it is compiled the quick way.
aarch64: $(ARM_BUILD)/root.done
	$(MAKE) BUILD=$(ARM_BUILD) CC='$(ARM_CC)' SANITIZERS=undefined CPPFLAGS='$(ASSERTIONS)' \
		CFLAGS='$(CFLAGS) -g0 -Werror -mbranch-protection=standard' COMMAND_CFLAGS=-O0 \
		LDFLAGS='-L$(subst :, -L,$(ARM_LIBRARIES)) -Wl,-rpath-link,$(ARM_LIBRARIES)' all units

test-aarch64: all aarch64
	@echo 'Testing the aarch64 build'
	EMULATE=aarch64 $(PYTEST) -n auto -m 'emulated or only_emulated' $(TESTS)
