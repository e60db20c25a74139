# make install [PREFIX=/usr/local] [DESTDIR=], make uninstall, make deb and make rpm.
# Nothing is started.

LIBS += -lsystemd
REPORT := core/control/commands/report
$(BUILD)/obj/$(REPORT)/report.o: $(wildcard $(REPORT)/*.js $(REPORT)/page.*)

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/etc,$(PREFIX)/etc)
FLAGSDIR ?= /etc/default
UNITDIR ?= $(PREFIX)/lib/systemd/system
INSTALLED = $(DESTDIR)$(PREFIX)
COMPLETIONS = $(INSTALLED)/share/bash-completion/completions
PROGRAM_NAMES = $(notdir $(PROGRAMS))

.PHONY: install uninstall deb rpm test-packages lint-report

install: all
	install -D -m 755 -t "$(INSTALLED)/bin" $(PROGRAMS)
	install -D -m 644 -t "$(INSTALLED)/lib/weft" $(PRELOAD)
	sed 's|@PREFIX@|$(PREFIX)|; s|@FLAGSDIR@|$(FLAGSDIR)|' core/cmd/slurm-hook.sh >$(BUILD)/slurm-hook
	install -m 755 $(BUILD)/slurm-hook "$(INSTALLED)/lib/weft/slurm-prolog"
	ln -sf slurm-prolog "$(INSTALLED)/lib/weft/slurm-epilog"
	install -D -m 644 -t "$(INSTALLED)/share/man/man1" docs/man/*.1
	install -D -m 644 -t "$(INSTALLED)/share/man/man8" docs/man/*.8
	install -D -m 644 -t "$(INSTALLED)/share/doc/weft" LICENSE $(wildcard *.md)
	install -D -m 644 -t "$(INSTALLED)/share/doc/weft/docs" $(wildcard docs/*.md docs/*.json docs/*.png)
	install -D -m 644 -t "$(INSTALLED)/share/weft" core/control/monitoring/*
	for name in $(PROGRAM_NAMES); do \
		install -D -m 644 core/cmd/completion.bash "$(COMPLETIONS)/$$name" || exit; done
	sed 's|@PREFIX@|$(PREFIX)|; s|@FLAGSDIR@|$(FLAGSDIR)|' core/cmd/weftsm/weftsm@.service.in \
		>$(BUILD)/weftsm@.service
	install -D -m 644 -t "$(DESTDIR)$(UNITDIR)" $(BUILD)/weftsm@.service
	test -e "$(DESTDIR)$(SYSCONFDIR)/logrotate.d/weft" || \
		install -D -m 644 core/cmd/weftsm/logrotate "$(DESTDIR)$(SYSCONFDIR)/logrotate.d/weft"

uninstall:
	for name in $(PROGRAM_NAMES); do rm -f "$(INSTALLED)/bin/$$name" "$(COMPLETIONS)/$$name" \
		"$(INSTALLED)/share/man/man1/$$name.1" "$(INSTALLED)/share/man/man8/$$name.8"; done
	rm -rf "$(INSTALLED)/lib/weft" "$(INSTALLED)/share/weft" "$(INSTALLED)/share/doc/weft"
	rm -f "$(DESTDIR)$(UNITDIR)/weftsm@.service" "$(DESTDIR)$(SYSCONFDIR)/logrotate.d/weft"

deb: all
	@rm -rf $(BUILD)/deb
	@$(MAKE) -s install PREFIX=/usr SYSCONFDIR=/etc UNITDIR=/lib/systemd/system \
		DESTDIR=$(BUILD)/deb/debian/weft
	@core/cmd/packaging/make-deb $(BUILD)/deb $(VERSION)

rpm:
	@rm -rf $(BUILD)/rpm
	@core/cmd/packaging/make-rpm $(BUILD)/rpm $(VERSION) $(SOURCE_FOLDERS) docs test Makefile LICENSE *.md

test-packages: packages-for-packages
	@$(MAKE) deb rpm
	@BUILD=$(abspath $(BUILD)) test/check-packages $(VERSION)

# The report's script is JavaScript with types in its comments, which TypeScript's compiler checks.
lint-all: lint-report
lint-report:
	@tsc --noEmit --allowJs --strict --noUnusedLocals --target es2020 --typeRoots none \
		$(REPORT)/*.js
