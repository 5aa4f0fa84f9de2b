name: sandhub
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: devel
maintainer: The sandhub maintainers
description: |
  Sandboxed commands, terminals and interpreters over one WebSocket
  A hub of confined workspaces for agents and people, with a browser console,
  MCP and a command line. It needs no Docker and no virtual machine.
depends: [bash, bubblewrap (>= 0.5), util-linux]
recommends: [python3, git, ca-certificates]
suggests: [nodejs, buildah]
contents:
  - {src: "dist/sandhub-linux-${ARCH}", dst: /usr/bin/sandhub, expand: true, file_info: {mode: 0755}}
  - {src: .packaging/sandhub.service, dst: /usr/lib/systemd/system/sandhub.service}
  - {src: .packaging/sandhub.env, dst: /etc/default/sandhub, type: config|noreplace, file_info: {mode: 0600}}
  - {src: .packaging/sandhub.apparmor, dst: /usr/share/sandhub/sandhub.apparmor}
  - {src: README.md, dst: /usr/share/doc/sandhub/README.md}
  - {src: docs, dst: /usr/share/doc/sandhub/docs, type: tree}
scripts:
  postinstall: .packaging/postinstall.sh
  preremove: .packaging/preremove.sh
