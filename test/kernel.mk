# make test-kernel boots Linux under QEMU, on an emulated fabric, once for each script in
# test/kernel/cases/. CASES picks among them, SM=opensm runs them on OpenSM, and KERNEL=6.12 takes
# that series of Debian's kernels in place of the usual one.

# The longest goes first, so that no CPU is idle at the end.
CASES ?= service $(filter-out service,$(basename $(notdir $(wildcard test/kernel/cases/*.sh))))

.PHONY: test-kernel kernel-guest kernel-programs

kernel-programs: deb $(addprefix $(BUILD)/tools/,guest_bridge umad_probe decode_capture)

kernel-guest: packages-for-kernel
	@$(MAKE) kernel-programs
	@mkdir -p $(BUILD)/guest
	@test/kernel/build-guest $(BUILD)/weft_$(VERSION)_*.deb $(BUILD)/guest

test-kernel: kernel-guest
	@BUILD=$(abspath $(BUILD)) test/run $(CASES:%=test/kernel/cases/%.sh)

# clang-tidy would need the kernel's headers. The module is built with W=1 and -Werror instead.
build/lint/test/kernel/module/%.ok: ;
