# The Debian and Ubuntu packages that each goal needs. A goal installs those that are missing
# first, and then builds in a second make, so that nothing is compiled too early.

PACKAGES_build := gcc libc6-dev libibumad-dev libibmad-dev liburcu-dev libjansson-dev \
	libzstd-dev libsqlite3-dev libcsv-dev libsystemd-dev
PACKAGES_test := $(PACKAGES_build) libcmocka-dev ibsim-utils libumad2sim0 infiniband-diags \
	opensm ibutils jq time python3-jsonschema prometheus
PACKAGES_bench := $(PACKAGES_test) coinor-cbc
PACKAGES_browser := $(PACKAGES_build) jq chromium chromium-driver python3-selenium
PACKAGES_lint := $(PACKAGES_build) libcmocka-dev clang-format clang-tidy shellcheck node-typescript
PACKAGES_packages := $(PACKAGES_build) dpkg-dev lintian rpm cpio
PACKAGES_kernel := $(PACKAGES_build) dpkg-dev qemu-system-x86 mmdebstrap libarchive-tools kmod \
	uidmap xz-utils libelf1 tshark
PACKAGES_fuzz := $(PACKAGES_build) libcmocka-dev clang libclang-rt-dev

.PHONY: demo

packages-for-%:
	@test/install-packages $(PACKAGES_$*)

demo: packages-for-build
	@$(MAKE) all
	$(BUILD)/bin/weftsm --simulate fattree:24,3 -o -f stdout
