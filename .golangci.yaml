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

    # The order of the packages, from the top; docs/architecture.md has it as a table. Each rule bans its
    # packages everywhere but in the folders after a "!": their own and those above. The last rule of a
    # layer gives that list a name, for the layers below. A subfolder has its parent's place.
    depguard:
      rules:
        cmd: {deny: [pkg: github.com/kurier/kurier/cmd], files: ["!${base-path}/cmd/**"]}
        web: {deny: [pkg: github.com/kurier/kurier/web$], files: ["!${base-path}/{cmd/**,web/*.go}"]}
        api: {deny: [pkg: github.com/kurier/kurier/web/api], files: ["!${base-path}/{cmd/**,web/*.go,web/api/**}"]}
        dashboard: {deny: [pkg: github.com/kurier/kurier/web/dashboard], files: [&front "!${base-path}/{cmd/**,docs/**,web/*.go,web/api/**,web/dashboard/**}"]}
        receiver: {deny: [pkg: github.com/kurier/kurier/web/receiver], files: [*front, "!${base-path}/templates/snippets/**"]}
        pages:
          deny: [pkg: github.com/kurier/kurier/templates, pkg: github.com/kurier/kurier/static]
          files: [*front, &pages "!${base-path}/{templates,static}/**"]

        app: {deny: [pkg: github.com/kurier/kurier/internal/app], files: [*front, *pages, "!**/internal/app/**"]}
        retention: {deny: [pkg: github.com/kurier/kurier/internal/retention], files: [*front, *pages, "!**/internal/{app,retention}/**"]}
        resend: {deny: [pkg: github.com/kurier/kurier/internal/resend], files: [*front, *pages, "!**/internal/{app,retention,resend}/**"]}
        telemetry: {deny: [pkg: github.com/kurier/kurier/internal/telemetry], files: [*front, *pages, "!**/internal/{app,retention,resend,telemetry}/**"]}
        dispatch: {deny: [pkg: github.com/kurier/kurier/internal/dispatch], files: [*front, *pages, "!**/internal/{app,retention,resend,telemetry,dispatch}/**"]}
        alert: {deny: [pkg: github.com/kurier/kurier/internal/alert], files: [*front, *pages, "!**/internal/{app,retention,resend,telemetry,dispatch,alert}/**"]}
        operational: {deny: [pkg: github.com/kurier/kurier/internal/operational], files: [*front, *pages, "!**/internal/{app,retention,resend,telemetry,dispatch,alert,operational}/**"]}
        diagnosis: {deny: [pkg: github.com/kurier/kurier/internal/diagnosis], files: [*front, *pages, "!**/internal/{app,retention,resend,telemetry,dispatch,alert,operational,diagnosis}/**"]}
        health: {deny: [pkg: github.com/kurier/kurier/internal/health], files: [*front, *pages, &services "!**/internal/{app,retention,resend,telemetry,dispatch,alert,operational,diagnosis,health}/**"]}

        intake: {deny: [pkg: github.com/kurier/kurier/internal/intake], files: [*front, *pages, *services, "!**/internal/intake/**"]}
        kyc: {deny: [pkg: github.com/kurier/kurier/internal/kyc], files: [*front, *pages, *services, "!**/internal/{intake,kyc}/**"]}
        event: {deny: [pkg: github.com/kurier/kurier/internal/event], files: [*front, *pages, *services, "!**/internal/{intake,kyc,event}/**"]}
        delivery: {deny: [pkg: github.com/kurier/kurier/internal/delivery], files: [*front, *pages, *services, "!**/internal/{intake,kyc,event,delivery}/**"]}
        endpoint: {deny: [pkg: github.com/kurier/kurier/internal/endpoint], files: [*front, *pages, *services, &engine "!**/internal/{intake,kyc,event,delivery,endpoint}/**"]}

        backup: {deny: [pkg: github.com/kurier/kurier/internal/backup], files: [*front, *pages, *services, *engine, "!**/internal/backup/**"]}
        sso: {deny: [pkg: github.com/kurier/kurier/internal/sso], files: [*front, *pages, *services, *engine, "!**/internal/{backup,sso}/**"]}
        account: {deny: [pkg: github.com/kurier/kurier/internal/account], files: [*front, *pages, *services, *engine, "!**/internal/{backup,sso,account}/**"]}
        mail: {deny: [pkg: github.com/kurier/kurier/internal/mail], files: [*front, *pages, *services, *engine, &accounts "!**/internal/{backup,sso,account,mail}/**"]}

        sender: {deny: [pkg: github.com/kurier/kurier/internal/sender], files: [*front, *pages, *services, *engine, *accounts, "!**/internal/sender/**"]}
        pure:
          deny: [pkg: github.com/kurier/kurier/internal/signing, pkg: github.com/kurier/kurier/internal/retry, pkg: github.com/kurier/kurier/internal/match]
          files: [*front, *pages, *services, *engine, *accounts, "!**/internal/{sender,signing,retry,match}/**"]
        batch: {deny: [pkg: github.com/kurier/kurier/internal/batch], files: [*front, *pages, *services, *engine, *accounts, "!**/internal/{sender,signing,retry,match,batch}/**"]}
        postgres: {deny: [pkg: github.com/kurier/kurier/internal/postgres], files: [*front, *pages, *services, *engine, *accounts, &foundation "!**/internal/{sender,signing,retry,match,batch,postgres}/**"]}

        # Only the bottom has no rule of its own. Any other package is new, and may import nothing until it has a place.
        unplaced:
          files: [*front, *pages, *services, *engine, *accounts, *foundation, "!**/internal/{i18n,ident,loopback,periodic,problem,secret,sheet,timetext}/**", "!${base-path}/{web/receiver,migrations}/**"]
          deny:
            - {pkg: $gostd, desc: &place give this package a place in .golangci.yaml and docs/architecture.md}
            - {pkg: github.com, desc: *place}
        alone:
          files: ["${base-path}/{web/receiver,static,migrations}/**"]
          deny: [{pkg: github.com/kurier/kurier, desc: this package stands alone}]
        tests-only:
          deny:
            - pkg: testing$
            - pkg: github.com/stretchr/testify
            - pkg: github.com/kurier/kurier/internal/app/apptest
            - pkg: github.com/kurier/kurier/internal/browsertest
            - pkg: github.com/kurier/kurier/internal/kuriertest
            - pkg: github.com/kurier/kurier/internal/mail/mailtest
            - pkg: github.com/kurier/kurier/internal/porttest
            - pkg: github.com/kurier/kurier/internal/postgres/pgtest
            - pkg: github.com/kurier/kurier/internal/sender/dnstest

  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      # Tests hold made-up secrets, call their own servers, import upwards and read top to bottom.
      - path: (_test\.go|test/[^/]+\.go)$
        linters: [bodyclose, depguard, gocognit, gosec, noctx, unparam]
      - path: (_test\.go|test/[^/]+\.go)$
        text: context-as-argument
      # A test's own context ends before its cleanups run, which is too early for a server or a pool.
      - linters: [usetesting]
        text: context\.Background
