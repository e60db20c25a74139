# The reference page comes from the option table. A unit test fails when it is out of date.
docs/options.md: $(BUILD)/tools/option_reference
	@$< >$@
