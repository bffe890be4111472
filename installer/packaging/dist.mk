# Releases. `make dist` needs wixl, msitools, zip and tar; nfpm, which writes the debs and rpms, is a Go tool.
DIST    ?= dist
PREFIX  ?= /usr/local
PACKING := installer/packaging
STAGE   := $(DIST)/stage
NFPM    := go tool -modfile=$(PACKING)/nfpm.mod nfpm

# Packages want a version of three numbers. What git adds after a tag follows a plus sign: 1.2.0+4.gabc123.
NUMBER  := $(or $(shell echo '$(VERSION)' | sed -nE 's/^v?([0-9]+\.[0-9]+\.[0-9]+).*/\1/p'),0.0.0)
EXTRA   := $(shell echo '$(VERSION)' | sed -E 's/^v?[0-9]+\.[0-9]+\.[0-9]+[-+]?//; s/[^A-Za-z0-9]+/./g')
RELEASE := $(NUMBER)$(if $(EXTRA),+$(EXTRA))

LINUX    := $(foreach program,outflow outflow-agent,$(foreach arch,amd64 arm64,$(program)_$(RELEASE)_linux_$(arch)))
RELEASED := $(foreach kind,tar.gz deb rpm,$(LINUX:%=%.$(kind))) \
	$(foreach arch,amd64 arm64,outflow_$(RELEASE)_darwin_$(arch).tar.gz) \
	$(foreach program,outflow outflow-agent,$(program)_$(RELEASE)_windows_amd64.zip) \
	outflow-agent_$(RELEASE)_windows_amd64.msi

# Each file is named PROGRAM_RELEASE_SYSTEM_ARCHITECTURE.
program = $(word 1,$(subst _, ,$*))
system  = $(word 3,$(subst _, ,$*))
arch    = $(word 4,$(subst _, ,$*))
package = RELEASE=$(RELEASE) ARCH=$(arch) BINARY=$</$(program) $(NFPM) package --config $(PACKING)/$(program).yaml --target $@

.PHONY: dist install always packers
.PRECIOUS: $(STAGE)/%

dist: packers $(RELEASED:%=$(DIST)/%)
	rm -rf $(STAGE)
	cd $(DIST) && sha256sum $(RELEASED) >SHA256SUMS

# Compiling for five platforms takes minutes, so what is missing is named first.
packers:
	@for tool in wixl msibuild zip; do command -v $$tool >/dev/null || \
		{ echo "make dist needs $$tool. On Debian: apt-get install wixl msitools zip" >&2; exit 1; }; done

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/outflow bin/outflow-agent '$(DESTDIR)$(PREFIX)/bin'

$(STAGE)/%: always
	GOOS=$(system) GOARCH=$(arch) $(BUILD) -o $@/ ./cmd/$(program)
	cp docs/install.md $@/
	touch $@

$(DIST)/%.tar.gz: $(STAGE)/%
	tar -czf $@ --owner=0 --group=0 --mode=go=rX -C $< $(program) install.md

$(DIST)/%.zip: $(STAGE)/%
	rm -f $@ && zip -qj $@ $</*

$(DIST)/%.deb: $(STAGE)/%
	$(package)

$(DIST)/%.rpm: $(STAGE)/%
	$(package)

$(DIST)/%.msi: $(STAGE)/%
	cd $< && wixl --arch x64 -D Version=$(NUMBER) -o '$(abspath $@)' '$(abspath $(PACKING))/$(program).wxs'
	sed '/^--/d' $(PACKING)/$(program).sql | xargs -d '\n' -n 1 msibuild $@ -q
