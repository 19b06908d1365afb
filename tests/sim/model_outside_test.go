package sim

import (
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"syscall"
	"time"

	"kairos-kubeadm/tests/fakeapi"
)

const (
	hubHost = "hub.example:6443"
	s3Host  = "s3.example"
)

// outside is what lies beyond the site: a hub, and a bucket.
type outside struct {
	hub    *fakeapi.Server
	bucket map[string]object
	// away says that the uplink is down.
	away bool
}

type object struct {
	Key          string
	LastModified time.Time
	content      []byte
}

func newOutside() outside { return outside{hub: newAPI("hub"), bucket: map[string]object{}} }

func (o outside) clone() outside { return outside{o.hub.Clone(), maps.Clone(o.bucket), o.away} }

func (*outside) has(host string) bool { return host == hubHost || host == s3Host }

func (t transport) askOutside(r *http.Request, answer func(int, []byte) error) error {
	o := &t.world.outside
	serve := func() error {
		if r.URL.Host == hubHost {
			return answer(o.hub.Answer(r))
		}
		return answer(o.serveS3(r))
	}
	switch {
	case o.away || t.side != 0:
		return dialError(syscall.EHOSTUNREACH)
	case r.Method == http.MethodGet:
		return serve()
	}
	return t.effectOf(t.lastAction, r.Method+" "+r.URL.Host+r.URL.Path, serve)
}

func (o *outside) serveS3(r *http.Request) (int, []byte) {
	key := path.Base(r.URL.Path)
	switch {
	case r.Method == http.MethodPut:
		o.bucket[key] = object{key, time.Now(), must(io.ReadAll(r.Body))}
	case r.Method == http.MethodDelete:
		delete(o.bucket, key)
	case r.URL.Query().Has("list-type"):
		type ListBucketResult struct{ Contents []object }
		return http.StatusOK, must(xml.Marshal(ListBucketResult{slices.Collect(maps.Values(o.bucket))}))
	case o.bucket[key].content == nil:
		return http.StatusNotFound, nil
	}
	return http.StatusOK, o.bucket[key].content
}
