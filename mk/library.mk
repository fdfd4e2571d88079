# libheapprof.so, its variant for programs that call jemalloc by name, and the one that is attached.

PROTO_C := $(BUILD)/generated/profile/profile.pb-c.c
PROTO_H := $(PROTO_C:.c=.h)
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
# OLD_GLIBC=1 does without _dl_find_object, which came with glibc 2.35.
ifndef OLD_GLIBC
OLD_GLIBC := $(shell $(CC) -D_GNU_SOURCE -E -include dlfcn.h - </dev/null | grep -qw _dl_find_object; \
	echo $$?)
endif
ALTERNATIVES := $(wildcard preload/unwind/machine_*.c preload/unwind/locate_*.c)
LIBRARY_SOURCES := $(filter-out $(ALTERNATIVES),$(wildcard preload/*/*.c)) \
	preload/unwind/machine_$(MACHINE).c \
	preload/unwind/locate_by_$(if $(filter 0,$(OLD_GLIBC)),loader,list).c
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(PROTO_C:.c=.o)
JEMALLOC_OBJECT := $(BUILD)/preload/interpose/jemalloc.o
objects_of = $(filter $(addprefix $(BUILD)/preload/,$(1)),$(LIBRARY_OBJECTS))
ONLY_ATTACHED := $(call objects_of,attached/% interpose/libunwind_memory.o)
ALSO_ATTACHED := $(call objects_of,$(addprefix interpose/,allocation.o mappings.o libunwind_calls.o))
PRELOADED := $(BUILD)/libheapprof.so $(BUILD)/libheapprof-jemalloc.so
CAN_ATTACH := $(filter x86_64,$(MACHINE))
ATTACHED := $(if $(CAN_ATTACH),$(BUILD)/libheapprof-attach.so)
LIBRARIES := $(PRELOADED) $(ATTACHED)

# Exceptions from operator new pass through our frames, and stacks are walked through them.
# With a section each, small variables can be sorted together, and start-up touches fewer pages.
LIBRARY_FLAGS := -fPIC -fvisibility=hidden -fno-plt -fasynchronous-unwind-tables \
	-ffunction-sections -fdata-sections
# Inlining across files takes a tenth off exact mode. clang would need a linker plugin for it.
ACROSS_FILES := $(if $(findstring clang,$(shell $(CC) --version)),,-flto=auto)
# Or the compiler may turn what the hooks call into calls of the hooks.
$(BUILD)/preload/interpose/%.o: LIBRARY_FLAGS += -fno-builtin-malloc -fno-builtin-calloc \
	-fno-builtin-realloc -fno-builtin-free

# Binding at load keeps the lazy resolver, which locks, out of malloc and signal handlers. zlib and
# protobuf-c are private copies, so they cannot clash with the host's. libgcc_s goes before
# libunwind, whose _Unwind_* functions would otherwise take over C++ exceptions in a C host.
LOADED_LIBRARIES := -Wl,--no-as-needed -lc -lgcc_s -lunwind-$(MACHINE)
LIBRARY_LINK = -shared -Wl,-z,now,-z,nodelete,-z,defs,--exclude-libs,ALL,--gc-sections \
	-Wl,--sort-section=alignment \
	-l:libprotobuf-c.a -l:libz.a -Wl,--as-needed -ldl -lpthread $(LOADED_LIBRARIES)

.PHONY: lib
all: lib
lib: $(LIBRARIES)

$(PROTO_H): $(PROTO_C) ;
$(PROTO_C): preload/profile/profile.proto
	@mkdir -p $(BUILD)/generated
	$(if $(shell command -v protoc-c),protoc-c,protoc) --proto_path=preload \
		--c_out=$(BUILD)/generated profile/profile.proto

$(PROTO_C:.c=.o): $(PROTO_C)
	$(CC) $(LANGUAGE) $(LIBRARY_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/preload/%.o: preload/%.c | $(PROTO_H)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(LIBRARY_FLAGS) $(ACROSS_FILES) $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c -o $@ $<

# Links again when the switch has changed.
$(BUILD)/old-glibc.%:
	@mkdir -p $(@D) && rm -f $(BUILD)/old-glibc.* && touch $@

$(BUILD)/libheapprof-jemalloc.so: $(JEMALLOC_OBJECT)
$(PRELOADED): $(filter-out $(JEMALLOC_OBJECT) $(ONLY_ATTACHED),$(LIBRARY_OBJECTS))
$(ATTACHED): $(filter-out $(call objects_of,interpose/%),$(LIBRARY_OBJECTS)) $(ONLY_ATTACHED) \
	$(ALSO_ATTACHED)
# It is loaded apart from the host's libraries, so it needs no libgcc_s. See attach/cargo.h.
$(ATTACHED): LOADED_LIBRARIES := -lc -lunwind-$(MACHINE) \
	-Wl,--disable-new-dtags,-rpath,/proc/thread-self/fd
$(LIBRARIES): $(BUILD)/old-glibc.$(OLD_GLIBC)
	$(CC) $(LIBRARY_FLAGS) $(ACROSS_FILES) $(CFLAGS) $(LDFLAGS) -Wl,-soname,$(@F) -o $@ \
		$(filter %.o,$^) $(LIBRARY_LINK)

-include $(LIBRARY_OBJECTS:.o=.d)
