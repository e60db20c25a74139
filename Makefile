# make            builds the programs into build/bin/
# make demo       installs what is missing, builds, and brings up a simulated fat tree
# make test       runs the tests; SANITIZE=address or SANITIZE=thread picks a checked build
# make test-kernel runs weftsm on Linux's own InfiniBand stack, under QEMU
# make browser-test  opens the report page in Chromium
# make lint       checks format and style; make format rewrites the format
# make bench      measures Weft beside OpenSM; make fuzz runs libFuzzer
# make soak       runs two SMs under load and random faults for SOAK_MINUTES
# make install, make deb and make rpm package it. WERROR=1 makes warnings errors, as in CI

VERSION := 0.2.0
BUILD := build$(if $(SANITIZE),/$(SANITIZE))
MAKEFLAGS += $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc)) --no-print-directory

CFLAGS ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
SANITIZE_address := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_thread := -fsanitize=thread
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DWEFT_VERSION='"$(VERSION)"' -I.
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-format-truncation -Wundef -Wwrite-strings -Wpointer-arith -Wvla $(if $(WERROR),-Werror)
COMPILE = $(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) $(SANITIZE_$(SANITIZE)) -pthread -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE_$(SANITIZE)) $(LDFLAGS) -pthread
LIBS := -libumad -libmad -lurcu-cds -lurcu-bp -lurcu-common -ljansson -lzstd -lsqlite3 -lcsv -lm

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

SOURCE_FOLDERS := core receivers sa vendor routing
LIBRARY_SOURCES := $(filter-out core/cmd/% vendor/sim/preload/%,$(call sources,$(SOURCE_FOLDERS)))
LIBRARY := $(BUILD)/libweft.a
PROGRAMS := $(patsubst core/cmd/%/main.c,$(BUILD)/bin/%,$(wildcard core/cmd/*/main.c))

.PHONY: all clean
.SECONDARY:
.SECONDEXPANSION:

all: $(PROGRAMS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(WARNINGS) -c -o $@ $<

$(LIBRARY): $(call objects,$(LIBRARY_SOURCES))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/bin/%: $$(call objects,$$(call sources,core/cmd/$$*)) $(LIBRARY)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(LIBS)

clean:
	rm -rf build

include $(wildcard test/*.mk vendor/sim/*.mk core/cmd/*.mk)
-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)
