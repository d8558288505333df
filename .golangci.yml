version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions:
        # Deferred after Finish or Wait, which have returned the same error.
        - (*github.com/gyre/gyre/timely.Computation).Close
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
