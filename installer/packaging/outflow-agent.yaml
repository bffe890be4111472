name: outflow-agent
description: Reads databases and files on site and sends them to an Outflow relay
version: ${RELEASE}
version_schema: none
arch: ${ARCH}
section: database
maintainer: Outflow
contents:
  - {src: "${BINARY}", dst: /usr/bin/outflow-agent, expand: true, file_info: {mode: 0755}}
  - {src: docs/install.md, dst: /usr/share/doc/outflow-agent/install.md, file_info: {mode: 0644}}
scripts:
  postinstall: installer/packaging/scripts/agent-installed.sh
  preremove: installer/packaging/scripts/agent-removing.sh
  postremove: installer/packaging/scripts/agent-removed.sh
