package sender

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/problem"
)

const maxPEMBytes = 32 << 10

var (
	pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	// What indenting, quoting in an email, and copying from JSON or a variable leave between the lines.
	pemLitter = regexp.MustCompile(`\\[rn]|[\s\x{a0}>]`)
)

// pemBlocks finds the blocks whose type ends in kind, however they were pasted, and writes each anew.
func pemBlocks(field, text, kind string) (blocks []string, _ error) {
	if len(text) > maxPEMBytes {
		return nil, problem.Field(field, "problem.text_too_long", "Max", maxPEMBytes)
	}
	for _, found := range pemBlock.FindAllStringSubmatch(text, -1) {
		if !strings.HasSuffix(found[1], kind) {
			continue
		}
		if strings.HasPrefix(found[1], "ENCRYPTED") || strings.Contains(found[2], "Proc-Type:") {
			return nil, problem.Field(field, "identity.key_encrypted")
		}
		der, err := base64.StdEncoding.DecodeString(pemLitter.ReplaceAllString(found[2], ""))
		if err == nil && kind == "CERTIFICATE" {
			_, err = x509.ParseCertificate(der)
		}
		if err != nil {
			return nil, problem.Field(field, "identity.pem_damaged")
		}
		blocks = append(blocks, string(pem.EncodeToMemory(&pem.Block{Type: found[1], Bytes: der})))
	}
	if blocks == nil {
		return nil, problem.Field(field, "identity.pem_missing", "Kind", kind)
	}
	return blocks, nil
}

// CleanKeyPair checks a client certificate, whose chain may come in any order, and its key. An
// empty key is looked for beside the certificate.
func CleanKeyPair(certificate, key string, now time.Time) (cleanCertificate, cleanKey string, _ error) {
	chain, err := pemBlocks("client_certificate", certificate, "CERTIFICATE")
	if err != nil {
		return "", "", err
	}
	if strings.TrimSpace(key) == "" {
		key = certificate
	}
	keys, err := pemBlocks("client_key", key, "PRIVATE KEY")
	if err != nil {
		return "", "", err
	}
	for i, leaf := range chain {
		ordered := leaf + strings.Join(slices.Concat(chain[:i], chain[i+1:]), "")
		pair, err := tls.X509KeyPair([]byte(ordered), []byte(keys[0]))
		switch {
		case err != nil:
		case now.After(pair.Leaf.NotAfter):
			return "", "", problem.Field("client_certificate", "identity.expired", "Date", pair.Leaf.NotAfter.Format(time.DateOnly))
		default:
			return ordered, keys[0], nil
		}
	}
	return "", "", problem.Field("client_key", "identity.key_mismatch")
}

// CleanAuthorities checks the certificates of private authorities, and drops all else.
func CleanAuthorities(text string) (string, error) {
	blocks, err := pemBlocks("ca_certificates", text, "CERTIFICATE")
	return strings.Join(blocks, ""), err
}

// CertificateExpiry returns when the client certificate ends, or nil if there is none.
func (id Identity) CertificateExpiry() *time.Time {
	if block, _ := pem.Decode([]byte(id.Certificate)); block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil {
			return &leaf.NotAfter
		}
	}
	return nil
}
