# Each test/unit/test_*.c is a cmocka program, and each test/system/test_*.sh a script that
# drives the built programs. test/tools/*.c are clients that scripts and benchmarks run, and
# test/preload/*.c are libraries that they preload into other programs.

TEST_SUPPORT := $(BUILD)/libtest.a
UNIT_TESTS := $(patsubst test/unit/%.c,$(BUILD)/test/%,$(wildcard test/unit/test_*.c))
# These start no thread, and ThreadSanitizer takes minutes over them.
ifeq ($(SANITIZE),thread)
UNIT_TESTS := $(filter-out $(addprefix %/test_,live live_faults live_fixed),$(UNIT_TESTS))
endif
SYSTEM_TESTS := $(wildcard test/system/test_*.sh)
TEST_TOOLS := $(patsubst test/tools/%.c,$(BUILD)/tools/%,$(wildcard test/tools/*.c))
TEST_PRELOADS := $(patsubst test/%.c,$(BUILD)/%.so,$(wildcard test/preload/*.c))

.PHONY: test script-programs test-programs bench soak

$(BUILD)/obj/test/%.o: WARNINGS := -Wall -Werror=implicit-function-declaration

$(TEST_SUPPORT): $(call objects,$(call sources,test/support))
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/test/%: $(BUILD)/obj/test/unit/%.o $(TEST_SUPPORT) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS) -lcmocka

# This test makes routing take as long as it likes.
$(BUILD)/test/test_stalls: private LIBS += -Wl,--wrap=routes_update

$(BUILD)/tools/%: $(BUILD)/obj/test/tools/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS)

# Never sanitised: they go into programs that are not.
$(BUILD)/preload/%.so: test/preload/%.c
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) -O2 -Wall -shared -fPIC -o $@ $< -libumad

script-programs: all $(TEST_TOOLS) $(TEST_PRELOADS)
test-programs: script-programs $(UNIT_TESTS) $(FUZZ_TESTS)

test: packages-for-test
	@$(MAKE) test-programs
	@BUILD=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) test/run $(SYSTEM_TESTS) $(UNIT_TESTS) $(FUZZ_TESTS)

# Each test/bench/NAME.sh measures Weft beside OpenSM and prints a table. BENCH picks among them.
BENCH ?= $(basename $(notdir $(wildcard test/bench/*.sh)))

bench: packages-for-bench
	@$(MAKE) script-programs
	@status=0; for part in $(BENCH); do \
		BUILD=$(abspath $(BUILD)) bash test/bench/$$part.sh </dev/null || status=1; \
	done; exit $$status

# SOAK_MINUTES (20) and SEED reach the script through the environment.
soak: packages-for-test
	@$(MAKE) script-programs
	@BUILD=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) test/soak </dev/null
