# The heapprof command. It links the library's lower floors, and never the reverse.

NO_ATTACHING := analyzer/attach/machine_aarch64.c
ATTACHING := $(filter-out $(NO_ATTACHING) %/session.c,$(wildcard analyzer/attach/*.c))
COMMAND_SOURCES := $(filter-out $(if $(CAN_ATTACH),$(NO_ATTACHING),$(ATTACHING)), \
	$(wildcard analyzer/*/*.c))
SHARED_SOURCES := $(wildcard preload/base/*.c preload/ledger/*.c preload/profile/*.c) \
	preload/dump/claim.c preload/dump/dump_files.c
COMMAND_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(COMMAND_SOURCES) $(SHARED_SOURCES))
COMMAND_LINK := -ldw -lelf -liberty -ljansson -lmicrohttpd -lncursesw -ltinfo \
	$(if $(CAN_ATTACH),-lcapstone) -lprotobuf-c -lresolv -lz -lm -ldl -lpthread
ASSETS := $(wildcard analyzer/page/assets/*)

all: $(BUILD)/heapprof

$(BUILD)/analyzer/page/assets.o: $(ASSETS)
$(BUILD)/analyzer/%.o: analyzer/%.c | $(PROTO_H)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(COMMAND_CFLAGS) -MMD -MP -c \
		-o $@ $<

$(BUILD)/heapprof: $(COMMAND_OBJECTS) $(PROTO_C:.c=.o)
	$(CC) $(ACROSS_FILES) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COMMAND_LINK)

-include $(COMMAND_SOURCES:%.c=$(BUILD)/%.d)
