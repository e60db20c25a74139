# make browser-test opens the pages of weftctl report in Chromium. It never skips.

.PHONY: browser-test

browser-test: packages-for-browser
	@$(MAKE) all
	@BUILD=$(abspath $(BUILD)) test/run test/browser/test_report.sh
