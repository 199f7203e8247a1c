package mail

import "crypto/x509"

// TreatAsRemote applies the rules for other hosts to a test's server on loopback.
func (s *Server) TreatAsRemote(roots *x509.CertPool) { s.loopback, s.roots = false, roots }
