package mail_test

import (
	"crypto/x509"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/mail/inbox"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/problem"
)

func TestTransportSecurity(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	config, trusted := certified.TLS, x509.NewCertPool()
	trusted.AddCert(certified.Certificate())
	const user, password = "api@key", "hunter2/:@%"

	for name, test := range map[string]struct {
		options       inbox.Options
		remoteRoots   *x509.CertPool
		wrongPassword bool
		failure       string
	}{
		"STARTTLS":                {options: inbox.Options{TLS: config}, remoteRoots: trusted},
		"implicit TLS":            {options: inbox.Options{TLS: config, ImplicitTLS: true}, remoteRoots: trusted},
		"plain on loopback":       {},
		"self-signed on loopback": {options: inbox.Options{TLS: config}},
		"plain elsewhere":         {remoteRoots: trusted, failure: "does not support STARTTLS"},
		"untrusted STARTTLS":      {options: inbox.Options{TLS: config}, remoteRoots: x509.NewCertPool(), failure: "certificate"},
		"untrusted implicit TLS":  {options: inbox.Options{TLS: config, ImplicitTLS: true}, failure: "certificate"},
		"wrong password":          {options: inbox.Options{TLS: config}, remoteRoots: trusted, wrongPassword: true, failure: "535"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test.options.Username, test.options.Password = user, password
			db, server := pgtest.Open(t), mailtest.StartWith(t, test.options)
			url := server.URL()
			if test.wrongPassword {
				url = strings.Replace(url, "hunter2", "hunter3", 1)
			}
			smtpServer := parse(t, url)
			if test.remoteRoots != nil {
				smtpServer.TreatAsRemote(test.remoteRoots)
			}
			enqueue(t, db, note(owner))

			unsent := pass(t, newSender(t, db, smtpServer))

			if test.failure == "" {
				assert.Empty(t, unsent)
				assert.Len(t, server.Messages(), 1)
				return
			}
			require.Len(t, unsent, 1)
			assert.Contains(t, unsent[0].LastError, test.failure)
			assert.NotContains(t, unsent[0].LastError, "hunter")
			assert.Empty(t, server.Messages())
		})
	}
}

func TestParseSMTPURL(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"smtp://u:hunter2@Mail.Example.com/": "mail.example.com:587",
		"SMTPS://mail.example.com":           "mail.example.com:465",
		"smtp://localhost.example.com:25":    "localhost.example.com:25",
	} {
		assert.Equal(t, want, parse(t, " "+url+"\n").String())
		assert.False(t, parse(t, url).IsLoopback(), url)
	}
	for _, url := range []string{"smtp://localhost:1025", "smtp://127.0.0.2", "smtp://[::1]:25"} {
		assert.True(t, parse(t, url).IsLoopback(), url)
	}
	for _, url := range []string{
		"mail.example.com:25", "http://u:hunter2@host", "smtp://u:hunter2@", "smtp://u:hunter2/x@host",
		"smtp://u:hunter2%zz@host", "smtp://u:hunter2@host:70000", "smtp://u:hunter2@host?tls=off",
	} {
		_, err := mail.ParseSMTPURL(url)
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheFromAddressIsChecked(t *testing.T) {
	t.Parallel()
	_, err := mail.NewSender(nil, parse(t, "smtp://mail.example.com"), "", mint)
	require.ErrorContains(t, err, "required")
	_, err = mail.NewSender(nil, nil, "a@example.com\r\nBcc: b@example.com", mint)
	require.ErrorContains(t, err, "must be an email address")
	_, err = mail.NewSender(nil, parse(t, "smtp://localhost"), "", mint)
	require.NoError(t, err)
}

func TestCleanAddress(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"  Owner+KYC@Example.COM\n":  "owner+kyc@example.com",
		"Support <help@example.com>": "help@example.com",
		"mailto:info@müller.example": "info@xn--mller-kva.example",
	} {
		got, err := mail.CleanAddress("email", typed)
		require.NoError(t, err, typed)
		assert.Equal(t, want, got)
	}
	for _, typed := range []string{
		"", "owner", "a@example.com, b@example.com", "a@example.com\r\nBcc: b@example.com", "a\x00@example.com", "\xff@example.com",
		`"a b"@example.com`, `"a..b"@example.com`, "a@[127.0.0.1]", strings.Repeat("a", 250) + "@example.com",
	} {
		_, err := mail.CleanAddress("email", typed)
		assert.True(t, problem.Is(err, problem.Invalid), "%q", typed)
	}
}
