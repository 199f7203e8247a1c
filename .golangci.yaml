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

    # A package imports only packages below it. From the top:
    #   cmd > web > templates > internal/app > retention > dispatch > alert > operational > intake >
    #   health > kyc > event > diagnosis > delivery > endpoint > account > mail > sender, match > signing, retry > postgres >
    #   problem, secret > i18n, ident, batch
    # Each rule guards one layer against those under it. Tests, and the packages that serve them,
    # whose names end in "test", may import upwards.
    depguard:
      rules:
        internal:
          files: ["**/internal/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/cmd, desc: internal is below it}
            - {pkg: github.com/kurier/kurier/web, desc: internal is below it}
            - {pkg: github.com/kurier/kurier/templates, desc: internal is below it}
            - {pkg: github.com/kurier/kurier/static, desc: internal is below it}
        web:
          files: ["**/web/**", "**/templates/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/cmd, desc: commands are on top}
        templates:
          files: ["**/templates/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/web/api, desc: handlers render templates}
            - {pkg: github.com/kurier/kurier/web/dashboard, desc: handlers render templates}
        receiver:
          files: ["**/web/receiver/**", "!$test"]
          deny:
            - {pkg: github.com/kurier/kurier/internal, desc: customers import this package}
            - {pkg: github.com/kurier/kurier/migrations, desc: customers import this package}
            - {pkg: github.com/kurier/kurier/templates, desc: customers import this package}
            - {pkg: github.com/kurier/kurier/static, desc: customers import this package}
            - {pkg: github.com/kurier/kurier/web/api, desc: customers import this package}
            - {pkg: github.com/kurier/kurier/web/dashboard, desc: customers import this package}
        under-app:
          files: ["**/internal/{retention,dispatch,alert,operational,intake,health,kyc,event,diagnosis,delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/app, desc: it is a higher layer}
        under-retention:
          files: ["**/internal/{dispatch,alert,operational,intake,health,kyc,event,diagnosis,delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/retention, desc: it is a higher layer}
        under-dispatch:
          files: ["**/internal/{alert,operational,intake,health,kyc,event,diagnosis,delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/dispatch, desc: it is a higher layer}
        under-alert:
          files: ["**/internal/{operational,intake,health,kyc,event,diagnosis,delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/alert, desc: it is a higher layer}
        under-operational:
          files: ["**/internal/{intake,health,kyc,event,diagnosis,delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/operational, desc: it is a higher layer}
        under-intake:
          files: ["**/internal/{health,kyc,event,diagnosis,delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/intake, desc: it is a higher layer}
        under-health:
          files: ["**/internal/{kyc,event,diagnosis,delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/health, desc: it is a higher layer}
        under-kyc:
          files: ["**/internal/{event,diagnosis,delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/kyc, desc: it is a higher layer}
        under-event:
          files: ["**/internal/{diagnosis,delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/event, desc: it is a higher layer}
        under-diagnosis:
          files: ["**/internal/{delivery,endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/diagnosis, desc: it is a higher layer}
        under-delivery:
          files: ["**/internal/{endpoint,account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/delivery, desc: it is a higher layer}
        under-endpoint:
          files: ["**/internal/{account,mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/endpoint, desc: it is a higher layer}
        under-account:
          files: ["**/internal/{mail,sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/account, desc: it is a higher layer}
        under-mail:
          files: ["**/internal/{sender,match,signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/mail, desc: it is a higher layer}
        under-sender-match:
          files: ["**/internal/{signing,retry,postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/sender, desc: it is a higher layer}
            - {pkg: github.com/kurier/kurier/internal/match, desc: it is a higher layer}
        under-signing-retry:
          files: ["**/internal/{postgres,problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/signing, desc: it is a higher layer}
            - {pkg: github.com/kurier/kurier/internal/retry, desc: it is a higher layer}
        under-postgres:
          files: ["**/internal/{problem,secret,i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/postgres, desc: it is a higher layer}
        under-problem-secret:
          files: ["**/internal/{i18n,ident,batch}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/kurier/kurier/internal/problem, desc: it is a higher layer}
            - {pkg: github.com/kurier/kurier/internal/secret, desc: it is a higher layer}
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
