// Package nodeapi serves a node's API over mutual TLS. It needs nothing of the cluster but the node's own certificates.
package nodeapi

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
)

// Backend is the node behind the API.
type Backend interface {
	// Identity is the node's name, its certificate, and the CAs whose certificates it takes.
	Identity() (name string, own pki.Pair, ca []byte, err error)

	Status() api.Status
	Roster(context.Context) (api.Roster, error)
	Plan(context.Context) (api.Status, error)
	Preview(ctx context.Context, cloudConfig string) api.Preview
	// Doctor, Logs and Backups return the JSON of their commands, and Bundle an archive.
	Doctor(context.Context) ([]byte, error)
	Logs(ctx context.Context, source string, lines int) ([]byte, error)
	Backups(context.Context) ([]byte, error)
	Bundle(context.Context) ([]byte, error)
	OpenBackup(name string) (io.ReadSeekCloser, error)
	Upload(content io.Reader, size int64) error
	// OpenUpdate opens a held update file. AnnounceUpdate and ReceiveUpdate are the two steps of a push.
	OpenUpdate(id string) (io.ReadSeekCloser, error)
	AnnounceUpdate(ctx context.Context, start []byte, size int64) (api.PushPlace, error)
	ReceiveUpdate(place api.PushPlace, rest io.Reader) error
	Submit(api.Request) api.Session
	// Dial connects to the node API of one of the cluster's machines.
	Dial(ctx context.Context, name string) (net.Conn, error)
}

// Server is one node's.
type Server struct {
	Backend Backend
	Log     logrus.FieldLogger

	limits limits
	mu     sync.Mutex
	// name and tls are the last that could be read. They outlast the files, which a restore or a reset takes away.
	name string
	tls  *tls.Config
	// noted is what has been logged since notedSince, of the things that come too often to log each.
	noted      map[string]bool
	notedSince time.Time
}

// Serve answers until ctx ends. Requests under way may then finish, so that the one which has switched it off hears its outcome.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	server := &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: headerTime, ReadTimeout: bodyTime, MaxHeaderBytes: largestHeader,
		// Anyone can cause a failed handshake, and so could fill the log.
		ErrorLog: stdlog.New(io.Discard, "", 0),
	}
	// So each request is judged by the CAs and the firewall as they are now.
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	defer s.forget()
	secured := tls.NewListener(&limitedListener{Listener: listener}, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.Refresh() }})
	if err := server.Serve(secured); ctx.Err() == nil {
		s.Log.WithError(err).Error("The node API has stopped.")
	}
}

// Refresh reads the node's identity anew.
func (s *Server) Refresh() (*tls.Config, error) {
	name, own, ca, err := s.Backend.Identity()
	certificate, errPair := tls.X509KeyPair(own.Cert, own.Key)
	clients := x509.NewCertPool()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && errPair == nil && clients.AppendCertsFromPEM(ca) {
		s.name, s.tls = name, &tls.Config{
			MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{certificate}, SessionTicketsDisabled: true,
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients,
		}
	} else if s.tls == nil {
		return nil, errors.Join(err, errPair, errors.New("the node has no identity"))
	}
	return s.tls, nil
}

// forget keeps a retired machine from answering as what it was, should its cloud-config be put back.
func (s *Server) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tls = nil
}

func (s *Server) isNews(what string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.notedSince) > 10*time.Minute {
		s.noted, s.notedSince = map[string]bool{}, time.Now()
	}
	news := !s.noted[what]
	s.noted[what] = true
	return news
}

func (s *Server) ownName() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.name
}

// steady gives each read and write of a long transfer its own time limit.
type steady struct {
	http.ResponseWriter
	body io.Reader
}

func (s steady) Write(data []byte) (int, error) {
	_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTime))
	return s.ResponseWriter.Write(data)
}

func (s steady) Read(data []byte) (int, error) {
	_ = http.NewResponseController(s.ResponseWriter).SetReadDeadline(time.Now().Add(stallTime))
	return s.body.Read(data)
}

func (s steady) Unwrap() http.ResponseWriter { return s.ResponseWriter }
