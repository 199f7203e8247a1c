version: "2"

run:
  build-tags: [faults]
  timeout: 10m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kurier/kurier]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - gosec
    - intrange
    - makezero
    - mirror
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - predeclared
    - reassign
    - revive
    - rowserrcheck
    - sloglint
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  # Left off on purpose:
  #   contextcheck   writes and shutdown outlive their caller's context by design
  #   err113, wrapcheck   errors are wrapped where that adds a fact, and expected ones are problems
  #   exhaustruct, mnd, varnamelen, wsl, nlreturn   they add noise and find no faults
  #   funlen, cyclop, lll   gocognit and the limit on a file's length cover them
  #   misspell       it takes German texts for mistakes
  #   sqlclosecheck  sqlx's Select and Get close their own rows

  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    gosec:
      config:
        G302: "0700" # folders need their execute bit
      excludes:
        - G104 # errcheck's job
        - G204 # the operator names the programs
        - G304 # the operator names the files
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: file-length-limit
          arguments: [{max: 400}]
    testifylint:
      disable: [float-compare, require-error] # JSON numbers compare exactly; a table goes on after a miss

    # A package imports only from its own layer and those below. Inside a layer, Go's ban on cycles keeps order.
    #   cmd > web > templates > internal/app > services > engine > accounts > foundation
    # Each rule names the layer that it guards, and all files below it. Add each new package.
    # Tests, and the packages whose names end in "test", may import upwards.
    depguard:
      rules:
        cmd:
          files: ["**/{web,templates,internal}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/cmd}
        web:
          files: ["**/{templates,internal}/**", "!$test", "!**/*test/*.go", "!**/snippets/**"]
          deny:
            - {pkg: github.com/kurier/kurier/web}
        app-and-pages:
          files: ["**/internal/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/templates}
            - {pkg: github.com/kurier/kurier/static}
            - {pkg: github.com/kurier/kurier/internal/app}
        services:
          files: ["**/internal/{delivery,endpoint,event,intake,kyc,account,backup,mail,sso,batch,i18n,ident,match,periodic,postgres,problem,retry,secret,sender,sheet,signing,timetext}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/alert}
            - {pkg: github.com/kurier/kurier/internal/diagnosis}
            - {pkg: github.com/kurier/kurier/internal/dispatch}
            - {pkg: github.com/kurier/kurier/internal/health}
            - {pkg: github.com/kurier/kurier/internal/operational}
            - {pkg: github.com/kurier/kurier/internal/resend}
            - {pkg: github.com/kurier/kurier/internal/retention}
            - {pkg: github.com/kurier/kurier/internal/telemetry}
        engine:
          files: ["**/internal/{account,backup,mail,sso,batch,i18n,ident,match,periodic,postgres,problem,retry,secret,sender,sheet,signing,timetext}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/delivery}
            - {pkg: github.com/kurier/kurier/internal/endpoint}
            - {pkg: github.com/kurier/kurier/internal/event}
            - {pkg: github.com/kurier/kurier/internal/intake}
            - {pkg: github.com/kurier/kurier/internal/kyc}
        accounts:
          files: ["**/internal/{batch,i18n,ident,match,periodic,postgres,problem,retry,secret,sender,sheet,signing,timetext}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/account}
            - {pkg: github.com/kurier/kurier/internal/backup}
            - {pkg: github.com/kurier/kurier/internal/mail}
            - {pkg: github.com/kurier/kurier/internal/sso}
        receiver:
          files: ["**/web/receiver/**", "!$test"]
          deny:
            - {pkg: github.com/kurier/kurier, desc: customers import this package}
        production:
          files: ["$all", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: testing$, desc: it is for tests}
            - {pkg: github.com/stretchr/testify, desc: it is for tests}
            - {pkg: github.com/kurier/kurier/internal/postgres/pgtest, desc: it is for tests}

  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      # Tests hold made-up secrets, call their own servers and read top to bottom.
      - path: (_test\.go|test/[^/]+\.go)$
        linters: [bodyclose, gocognit, gosec, noctx, unparam]
      - path: (_test\.go|test/[^/]+\.go)$
        text: context-as-argument
      # A test's own context ends before its cleanups run, which is too early for a server or a pool.
      - linters: [usetesting]
        text: context\.Background
