package comms

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// Credentials authenticate a process as a member of one run. They give access to
// all of the run's data, so they must never appear in a command line or a log.
type Credentials struct {
	// Token is the run's only secret. All keys are derived from it.
	Token string
}

// NewCredentials returns random credentials for a new run.
func NewCredentials() Credentials {
	return Credentials{Token: rand.Text()}
}

// String redacts the token in formatted output and logs.
func (Credentials) String() string { return "[credentials]" }

// deriveKey returns a 32-byte key that is specific to purpose and salt.
func (c Credentials) deriveKey(purpose string, salt []byte) []byte {
	key, err := hkdf.Key(sha256.New, []byte(c.Token), salt, "twister2 "+purpose, 32)
	if err != nil {
		panic(err) // HKDF fails only for far longer keys.
	}
	return key
}

// newTLSConfig returns a configuration for both clients and servers. Each side proves that it has the run's
// private key, so host names, certificate authorities and clocks are not used.
func (c Credentials) newTLSConfig() (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(c.deriveKey("tls", nil))
	public := key.Public().(ed25519.PublicKey)
	template := new(x509.Certificate)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		InsecureSkipVerify:          true, //nolint:gosec // VerifyConnection checks the peer's key instead.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other end does not hold this run's key")
			}
			return nil
		},
	}, err
}
