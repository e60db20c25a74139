# Each test/fuzz/fuzz_NAME.c is a libFuzzer entry point, with inputs in test/fuzz/seeds/NAME/.
# make test runs them briefly under test/fuzz/driver.c. make fuzz builds them with clang and runs
# each for FUZZ_SECONDS, or only FUZZ=NAME; what they find is left in build/fuzz/.

FUZZ_NAMES := $(patsubst test/fuzz/fuzz_%.c,%,$(wildcard test/fuzz/fuzz_*.c))
FUZZ_TESTS := $(FUZZ_NAMES:%=$(BUILD)/test/fuzz_%)
FUZZ ?= $(FUZZ_NAMES)
FUZZ_SECONDS ?= 60
SANITIZE_fuzz := -fsanitize=fuzzer-no-link $(SANITIZE_address)

.PHONY: fuzz

$(BUILD)/test/fuzz_%: $(BUILD)/obj/test/fuzz/fuzz_%.o $(BUILD)/obj/test/fuzz/driver.o \
		$(BUILD)/libtest.a $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/libfuzzer/%: $(BUILD)/obj/test/fuzz/fuzz_%.o $(BUILD)/libtest.a $(LIBRARY)
	@mkdir -p $(@D) $(BUILD)/corpus/$*
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS) -lcmocka

fuzz-%: $(BUILD)/libfuzzer/%
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1 \
		-artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$* $(wildcard test/fuzz/seeds/$*)

fuzz: packages-for-fuzz
	@$(MAKE) CC=clang SANITIZE=fuzz WARNINGS=-Wall $(FUZZ:%=fuzz-%)
