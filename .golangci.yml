version: "2"
run:
  build-tags: [systems]
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam, wastedassign]
  settings:
    errcheck:
      # Where a Close can lose data, its error is checked all the same.
      exclude-functions: [os.Remove]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-return
        - name: error-naming
        - name: indent-error-flow
        - name: unused-parameter
        - name: var-naming
        - name: redefines-builtin-id
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
    rules:
      # The library has a new name, coder/websocket, and the same API.
      - linters: [staticcheck]
        text: "SA1019.*(nhooyr.io/websocket|coder now maintains)"
      - linters: [revive]
        text: "exported method .*EventName"
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
formatters:
  enable: [gofmt]
