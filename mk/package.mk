# Installing, manual pages, the Debian package and the source archive.

.PHONY: install install-lib uninstall deb dist
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
VERSION := $(shell sed -n 's/.* HEAPPROF_VERSION "\(.*\)"/\1/p' preload/base/version.h)
INSTALLER = BUILD="$(BUILD)" VERSION=$(VERSION) DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" \
	LIBDIR="$(LIBDIR)" packaging/install

lib: $(BUILD)/man/libheapprof.7 $(BUILD)/man/heapprof.3
all: $(BUILD)/man/heapprof.1

$(BUILD)/man/heapprof.1: $(addprefix docs/,command.md report.md running.md attach.md leak-check.md leaks.md scan.md \
	memory.md cpu.md python.md gauges.md json.md glossary.md)
$(BUILD)/man/heapprof.1: SUMMARY := find the code that holds, leaks or churns memory
$(BUILD)/man/heapprof.1: SYNOPSIS := `heapprof` VERB [OPTIONS] [FILE...]
$(BUILD)/man/heapprof.3: docs/api.md
$(BUILD)/man/heapprof.3: SUMMARY := control the heap profiler from C or C++
$(BUILD)/man/heapprof.3: SYNOPSIS := `\#include <heapprof.h>`
$(BUILD)/man/libheapprof.7: $(addprefix docs/,settings.md profile.md safety.md glossary.md)
$(BUILD)/man/libheapprof.7: SUMMARY := sampling heap profiler that writes pprof files
$(BUILD)/man/libheapprof.7: SYNOPSIS := `LD_PRELOAD=libheapprof.so` PROGRAM

$(BUILD)/man/%: packaging/manual.awk preload/base/version.h
	@mkdir -p $(@D)
	awk -f $< -v name=$(basename $*) -v section=$(subst .,,$(suffix $*)) -v version=$(VERSION) \
		-v summary='$(SUMMARY)' -v synopsis='$(SYNOPSIS)' $(filter %.md,$^) >$@

install: all
	@$(INSTALLER) add library command

install-lib: lib
	@$(INSTALLER) add library

uninstall:
	@$(INSTALLER) remove library command

deb:
	@MAKE='$(MAKE)' BUILD='$(BUILD)' VERSION=$(VERSION) packaging/make-deb

# Of the last commit.
dist:
	@test -e .git || { echo 'make dist needs a git checkout.' >&2; exit 2; }
	@git diff --quiet HEAD || echo 'Changes that are not committed are left out.' >&2
	@mkdir -p $(BUILD)
	git archive --prefix=heapprof-$(VERSION)/ -o $(BUILD)/heapprof-$(VERSION).tar.gz HEAD
