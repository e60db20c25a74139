C_FILES = $(shell find $(SOURCE_FOLDERS) test -name '*.[ch]')
SCRIPTS = $(shell grep -rlE '^\#!.*\b(ba)?sh$$|^\# shellcheck shell' $(SOURCE_FOLDERS) test .ci)

.PHONY: lint lint-all lint-format lint-includes lint-scripts format

lint: packages-for-lint
	@$(MAKE) lint-all

lint-all: lint-format lint-includes lint-scripts $(patsubst %.c,build/lint/%.ok,$(filter %.c,$(C_FILES)))

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-includes:
	@test/check-includes

lint-scripts:
	@shellcheck -x $(SCRIPTS)

build/lint/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(LANGUAGE) 2>/dev/null
	@touch $@

format:
	@clang-format -i $(C_FILES)
