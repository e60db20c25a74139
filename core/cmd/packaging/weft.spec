# For Enterprise Linux 9 and later. `make rpm` fills in the version and builds it.
%{!?_unitdir: %global _unitdir %{_prefix}/lib/systemd/system}

Name:           weft
Version:        @VERSION@
Release:        1%{?dist}
Summary:        InfiniBand subnet manager
License:        BSD-2-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  rdma-core-devel
BuildRequires:  userspace-rcu-devel >= 0.11
BuildRequires:  jansson-devel >= 2.14
BuildRequires:  libcsv-devel
BuildRequires:  libzstd-devel
BuildRequires:  sqlite-devel >= 3.24
BuildRequires:  systemd-devel
BuildRequires:  systemd-rpm-macros
# The libraries are found by their sonames. This brings the udev rules that load ib_umad.
Requires:       rdma-core
Suggests:       infiniband-diags
Suggests:       logrotate

%description
Weft is a subnet manager and subnet administrator that takes OpenSM's flags
and files. It comes with a control program and a fabric emulator.
Installing it starts nothing.

%prep
%setup -q

%build
%set_build_flags
%make_build

%install
%make_install PREFIX=%{_prefix} SYSCONFDIR=%{_sysconfdir} UNITDIR=%{_unitdir} \
    FLAGSDIR=%{_sysconfdir}/sysconfig
rm %{buildroot}%{_datadir}/doc/weft/LICENSE

# An upgrade leaves a running SM alone; the administrator chooses when to restart it.
%post
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl stop 'weftsm@*.service' || :
    systemctl --no-reload disable weftsm@.service || :
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%files
%license LICENSE
%{_bindir}/weft*
%{_prefix}/lib/weft/
%{_unitdir}/weftsm@.service
%config(noreplace) %{_sysconfdir}/logrotate.d/weft
%{_datadir}/bash-completion/completions/weft*
%{_datadir}/weft/
%{_mandir}/man?/weft*
%doc %{_datadir}/doc/weft/
