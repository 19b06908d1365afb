package metrics

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

const (
	// patience is how long a scraper may take over anything.
	patience        = 10 * time.Second
	mostConnections = 16
)

// Exporter keeps the textfile and the listener. Only Run touches them, so no caller waits for a disk or a scraper.
type Exporter struct {
	disk machine.Disk
	wake chan struct{}

	mu       sync.Mutex
	settings domain.Metrics
	text     []byte
	problem  error

	// These are Run's.
	written string
	server  *http.Server
}

// NewExporter returns one that offers nothing yet.
func NewExporter(disk machine.Disk) *Exporter {
	return &Exporter{disk: disk, wake: make(chan struct{}, 1)}
}

// Configure says where the metrics go. Each call also has a lost file put back, and what failed tried again.
func (e *Exporter) Configure(settings domain.Metrics) { e.change(func() { e.settings = settings }) }

// Offer replaces the metrics.
func (e *Exporter) Offer(text []byte) { e.change(func() { e.text = text }) }

func (e *Exporter) change(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// Problem is why the metrics are not where the settings say, or nil.
func (e *Exporter) Problem() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.problem
}

func (e *Exporter) current() (domain.Metrics, []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.settings, e.text
}

// Run works until ctx ends. The textfile stays.
func (e *Exporter) Run(ctx context.Context) {
	defer e.stopServing()
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.wake:
		}
		if settings, text := e.current(); text != nil {
			problem := errors.Join(e.serve(ctx, settings.Address), e.write(settings.Textfile, text))
			e.mu.Lock()
			e.problem = problem
			e.mu.Unlock()
		}
	}
}

func (e *Exporter) write(path string, text []byte) error {
	if e.written != "" && e.written != path {
		// Left there, it would report the old state for ever.
		_ = e.disk.RemoveAll(e.written)
	}
	if e.written = path; path == "" {
		return nil
	}
	if present := e.disk.Content(path); bytes.Equal(present, text) {
		return nil
	}
	err := e.disk.Write(path, text, 0o644)
	if err == nil {
		return nil
	}
	// The cause alone: the temporary file has a new name each time, and the status would change with it.
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		err = cause
	}
	return fmt.Errorf("metrics.textfile %s cannot be written: %w", path, err)
}

func (e *Exporter) serve(ctx context.Context, address string) error {
	if e.server != nil && e.server.Addr == address {
		return nil
	}
	if e.stopServing(); address == "" {
		return nil
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("metrics.address cannot be used: %w", err)
	}
	server := &http.Server{
		Addr: address, Handler: http.HandlerFunc(e.answer),
		ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: patience, MaxHeaderBytes: 8 << 10,
	}
	// Scrapers must not use up the service's files or memory.
	go func() { _ = server.Serve(netutil.LimitListener(listener, mostConnections)) }()
	e.server = server
	return nil
}

func (e *Exporter) stopServing() {
	if e.server != nil {
		_ = e.server.Close()
		e.server = nil
	}
}

func (e *Exporter) answer(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/metrics" {
		http.Error(w, "The metrics are at /metrics.", http.StatusNotFound)
		return
	}
	_, text := e.current()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = w.Write(text)
}
