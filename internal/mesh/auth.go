package mesh

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"

	"github.com/gyre/gyre/exchange"
)

const (
	minSecret = 16

	// A secret shorter than keySecret may be a password, so it is stretched.
	keySecret     = 32
	stretchRounds = 600_000
)

var (
	errRefused  = errors.New("it refused this process's secret")
	errImpostor = errors.New("it does not know the secret")
)

// credentials authenticate both ends of a connection by mutual TLS 1.3.
//
// Without the user's certificates each end presents a throwaway one, and proves
// that it knows the secret by a MAC of key material exported from the session.
// The proof is worthless on another session, so nobody can relay it. The dialer
// proves first, so neither an eavesdropper nor a stray client gets anything to
// test guesses against, as they would from a certificate derived from the secret.
type credentials struct {
	config *tls.Config
	key    []byte
	local  bool // every address is loopback and encryption was not asked for
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func newCredentials(cluster exchange.Cluster) (*credentials, error) {
	exposed := ""
	for _, host := range cluster.Hosts {
		if !isLoopback(host) {
			exposed = host
		}
	}
	if l := cluster.Listener; l != nil && !isLoopback(l.Addr().String()) {
		exposed = l.Addr().String()
	}
	switch size := len(cluster.Secret); {
	case size == 0 && cluster.TLS == nil && exposed != "":
		return nil, fmt.Errorf("%s is not a loopback address, so the cluster needs a secret or certificates", exposed)
	case size > 0 && size < minSecret:
		return nil, fmt.Errorf("the cluster's secret has %d bytes and needs at least %d", size, minSecret)
	}

	c := &credentials{key: []byte(cluster.Secret), local: exposed == "" && cluster.TLS == nil}
	var err error
	if size := len(cluster.Secret); size > 0 && size < keySecret {
		c.key, err = pbkdf2.Key(sha256.New, cluster.Secret, []byte("gyre mesh secret"), stretchRounds, sha256.Size)
		if err != nil {
			return nil, err
		}
	}
	if cluster.TLS == nil {
		c.config, err = throwawayConfig()
	} else {
		c.config, err = verifyingConfig(cluster.TLS)
	}
	if err != nil {
		return nil, err
	}
	c.config.MinVersion = tls.VersionTLS13
	c.config.SessionTicketsDisabled = true
	c.config.DynamicRecordSizingDisabled = true
	return c, nil
}

func throwawayConfig() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := new(x509.Certificate)
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates:       []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, //nolint:gosec // the proofs authenticate the session
	}, nil
}

// verifyingConfig makes the user's configuration check clients as well as servers.
func verifyingConfig(user *tls.Config) (*tls.Config, error) {
	config := user.Clone()
	if config.ClientCAs == nil {
		config.ClientCAs = config.RootCAs
	}
	switch {
	case len(config.Certificates) == 0 && (config.GetCertificate == nil || config.GetClientCertificate == nil):
		return nil, errors.New("the cluster's TLS configuration has no certificate for this process")
	case config.ClientCAs == nil:
		// The system's roots would admit anyone with a public certificate.
		return nil, errors.New("the cluster's TLS configuration has no RootCAs to check peers against")
	case config.GetConfigForClient != nil:
		return nil, errors.New("the cluster's TLS configuration sets GetConfigForClient, which could turn off the check of clients")
	}
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config, nil
}

// dial authenticates the dialing end of a connection to address.
func (c *credentials) dial(raw net.Conn, address string) (*tls.Conn, error) {
	config := c.config.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address)
	}
	conn := tls.Client(raw, config)
	ours, theirs, err := c.proofs(conn)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write(ours); err != nil {
		return nil, err
	}
	switch answer, err := readProof(conn); {
	case err != nil:
		return nil, err
	case answer == [sha256.Size]byte{}:
		return nil, errRefused
	case !hmac.Equal(answer[:], theirs):
		return nil, errImpostor
	}
	return conn, nil
}

// accept authenticates the listening end. A wrong proof is answered with zeros.
func (c *credentials) accept(raw net.Conn) (*tls.Conn, error) {
	conn := tls.Server(raw, c.config)
	theirs, ours, err := c.proofs(conn)
	if err != nil {
		return nil, err
	}
	claim, err := readProof(conn)
	if err != nil {
		return nil, err
	}
	if !hmac.Equal(claim[:], theirs) {
		_, _ = conn.Write(make([]byte, sha256.Size))
		return nil, errImpostor
	}
	_, err = conn.Write(ours)
	return conn, err
}

// proofs completes the TLS handshake and returns what each end must send.
func (c *credentials) proofs(conn *tls.Conn) (dialer, listener []byte, err error) {
	if err := conn.Handshake(); err != nil {
		return nil, nil, err
	}
	state := conn.ConnectionState()
	binding, err := state.ExportKeyingMaterial("EXPORTER-gyre-mesh", nil, sha256.Size)
	if err != nil {
		return nil, nil, err
	}
	prove := func(role string) []byte {
		mac := hmac.New(sha256.New, c.key)
		mac.Write(binding)
		mac.Write([]byte(role))
		return mac.Sum(nil)
	}
	return prove("dialer"), prove("listener"), nil
}

func readProof(r io.Reader) (proof [sha256.Size]byte, err error) {
	_, err = io.ReadFull(r, proof[:])
	return proof, err
}
