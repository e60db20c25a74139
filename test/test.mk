# Each test/unit/test_*.c is a cmocka program, and each test/system/test_*.sh a script that
# drives the built programs. test/tools/*.c are clients that scripts and benchmarks run.

TEST_SUPPORT := $(BUILD)/libtest.a
UNIT_TESTS := $(patsubst test/unit/%.c,$(BUILD)/test/%,$(wildcard test/unit/test_*.c))
SYSTEM_TESTS := $(wildcard test/system/test_*.sh)
TEST_TOOLS := $(patsubst test/tools/%.c,$(BUILD)/tools/%,$(wildcard test/tools/*.c))

.PHONY: test test-programs

$(BUILD)/obj/test/%.o: WARNINGS := -Wall

$(TEST_SUPPORT): $(call objects,$(call sources,test/support))
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/test/%: $(BUILD)/obj/test/unit/%.o $(TEST_SUPPORT) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/tools/%: $(BUILD)/obj/test/tools/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS)

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS)

test: test-programs
	@BUILD=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) test/run $(UNIT_TESTS) $(SYSTEM_TESTS)
