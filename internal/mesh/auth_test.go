package mesh

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
)

// certify replaces the clusters' secret by a new self-signed certificate.
func certify(clusters []exchange.Cluster) {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + "padded"))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(must(x509.ParseCertificate(der)))
	for i := range clusters {
		clusters[i].Secret, clusters[i].TLS = "", config
	}
}

// exposed is a loopback listener that claims to listen on all interfaces.
type exposed struct{ *tap }

func (exposed) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 1} }

func TestOffLoopbackNeedsCredentials(t *testing.T) {
	_, err := newCredentials(exchange.Cluster{Hosts: []string{"localhost:1", "[::1]:2", "node.invalid:3"}})
	wantError(t, err, "node.invalid:3", "secret or certificates")

	cluster := newCluster(t, 2)[0]
	cluster.Secret, cluster.Listener = "", exposed{tapListener(&cluster)}
	_, err = Connect(t.Context(), cluster, Hello{})
	wantError(t, err, "0.0.0.0:1", "secret or certificates")

	clusters := newCluster(t, 1)
	certify(clusters)
	clusters[0].TLS.RootCAs = nil
	_, err = newCredentials(clusters[0])
	wantError(t, err, "RootCAs")
}

func TestWhatIsEncrypted(t *testing.T) {
	const text = "the payroll, in full"
	for _, mode := range []string{"loopback", "exposed", "certificates"} {
		clusters := newCluster(t, 2)
		wire := tapListener(&clusters[0])
		switch mode {
		case "exposed":
			clusters[0].Listener = exposed{wire}
		case "certificates":
			certify(clusters)
		}
		meshes := connectAll(t, clusters)
		r := record(meshes[0])
		meshes[1].Send(0, Data, []byte(text), nil)
		closeAll(t, meshes...)
		if got := string(await(t, r.frames).frame); got != text {
			t.Errorf("%s: got %q", mode, got)
		}
		if readable := bytes.Contains(wire.read, []byte(text)); readable != (mode == "loopback") {
			t.Errorf("%s: readable on the wire: %v", mode, readable)
		}
		if bytes.Contains(wire.read, []byte(testSecret)) {
			t.Errorf("%s: the secret is on the wire", mode)
		}
	}
}

func TestStraysAreTurnedAway(t *testing.T) {
	clusters := newCluster(t, 2)
	for i := range clusters {
		clusters[i].SilenceTimeout = time.Hour // so that waiting for a stray would hang
	}
	first := join(t.Context(), t, clusters[0], Hello{})
	for i := range maxStrangers + 20 { // most say nothing
		conn := must(new(net.Dialer).DialContext(t.Context(), "tcp", clusters[0].Hosts[0]))
		t.Cleanup(func() { _ = conn.Close() })
		if i%50 == 0 {
			_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\n\r\n")
		}
	}
	for _, secret := range []string{"", strings.ToUpper(testSecret)} {
		wrong := clusters[1]
		wrong.Secret = secret
		_, err := Connect(t.Context(), wrong, Hello{Workers: 9})
		wantPeerError(t, err, 0, false, "refused this process's secret")
	}
	closeAll(t, join(t.Context(), t, clusters[1], Hello{}).mesh(t), first.mesh(t))
}

func TestWrongCertificatesAreTurnedAway(t *testing.T) {
	clusters, others := newCluster(t, 2), make([]exchange.Cluster, 1)
	certify(clusters)
	certify(others)
	first := join(t.Context(), t, clusters[0], Hello{})
	good, bad := clusters[1].TLS, others[0].TLS
	for _, config := range []*tls.Config{
		{Certificates: bad.Certificates, RootCAs: good.RootCAs},
		{Certificates: good.Certificates, RootCAs: bad.RootCAs},
		nil,
	} {
		wrong := clusters[1]
		wrong.TLS = config
		_, err := Connect(t.Context(), wrong, Hello{})
		wantPeerError(t, err, 0, false, "tls")
	}
	closeAll(t, join(t.Context(), t, clusters[1], Hello{}).mesh(t), first.mesh(t))
}

// A listener without the secret can echo the dialer's proof, but not make its own.
func TestDialerChecksTheListener(t *testing.T) {
	clusters := newCluster(t, 2)
	go func() {
		conn := tls.Server(must(clusters[0].Listener.Accept()), must(throwawayConfig()))
		_, _ = io.Copy(conn, conn)
		_ = conn.Close()
	}()
	raw := must(new(net.Dialer).DialContext(context.Background(), "tcp", clusters[0].Hosts[0]))
	defer func() { _ = raw.Close() }()
	if _, err := must(newCredentials(clusters[1])).dial(raw, clusters[0].Hosts[0]); !errors.Is(err, errImpostor) {
		t.Errorf("got %v", err)
	}
}

func TestAPasswordIsStretched(t *testing.T) {
	t.Parallel()
	// By Python: hashlib.pbkdf2_hmac("sha256", b"sixteen bytes...", b"gyre mesh secret", 600000)
	const want = "c69cc767ae5e5f0bf3f408c30d2365652c0105a91ebaa5c504a5da69a89c748b"
	if key := must(newCredentials(exchange.Cluster{Secret: "sixteen bytes..."})).key; hex.EncodeToString(key) != want {
		t.Errorf("key %x", key)
	}
}
