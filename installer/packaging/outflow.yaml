name: outflow
description: The Outflow relay and command line
version: ${RELEASE}
version_schema: none
arch: ${ARCH}
section: database
maintainer: Outflow
contents:
  - {src: "${BINARY}", dst: /usr/bin/outflow, expand: true, file_info: {mode: 0755}}
  - {src: docs/install.md, dst: /usr/share/doc/outflow/install.md, file_info: {mode: 0644}}
scripts:
  postinstall: installer/packaging/scripts/relay-installed.sh
  preremove: installer/packaging/scripts/relay-removing.sh
