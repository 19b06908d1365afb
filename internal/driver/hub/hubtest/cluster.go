// Package hubtest stands in for the API servers of a member and a hub in unit and CLI tests.
package hubtest

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"kairos-kubeadm/domain"
)

// What every Cluster starts with.
const (
	Token      = "hush-operator-token"
	ProfileAPI = "/apis/multicluster.x-k8s.io/v1alpha1"
	AdminRole  = "/apis/rbac.authorization.k8s.io/v1/clusterroles/cluster-admin"
)

// Cluster stores objects by path on a loopback port, and issues service accounts' tokens.
type Cluster struct {
	URL string
	// CA is PEM.
	CA string

	mu        sync.Mutex
	objects   map[string]domain.Document
	writes    int
	intercept func(*http.Request) int
}

// New starts a cluster whose kube-system has the UID id.
func New(t testing.TB, id string) *Cluster {
	c := &Cluster{objects: map[string]domain.Document{
		"/version":                       {"gitVersion": "v1.34.3"},
		"/api/v1/namespaces/kube-system": {"metadata": map[string]any{"uid": id}},
		ProfileAPI:                       {"resources": []any{map[string]any{"name": "clusterprofiles"}}},
		AdminRole:                        {},
	}}
	server := httptest.NewTLSServer(http.HandlerFunc(c.serve))
	t.Cleanup(server.Close)
	c.URL, c.CA = server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return c
}

// Get returns a copy of the object at path, or nil.
func (c *Cluster) Get(path string) domain.Document {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.objects[path] == nil {
		return nil
	}
	return c.objects[path].Clone()
}

// Data decodes a key of the Secret at path.
func (c *Cluster) Data(path, key string) string {
	value, _ := base64.StdEncoding.DecodeString(c.Get(path).Text("data", key))
	return string(value)
}

// Put stores an object. nil removes it.
func (c *Cluster) Put(path string, object domain.Document) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store(path, object)
}

// Paths lists the objects whose path has part in it.
func (c *Cluster) Paths(part string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.objects)), func(path string) bool { return !strings.Contains(path, part) })
}

// Writes counts all changes.
func (c *Cluster) Writes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes
}

// Intercept has each request pass by answer, which may return a status code to refuse it with.
func (c *Cluster) Intercept(answer func(*http.Request) int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = answer
}

func (c *Cluster) store(path string, object domain.Document) {
	if c.writes++; object == nil {
		delete(c.objects, path)
		return
	}
	object.Set(strconv.Itoa(c.writes), "metadata", "resourceVersion")
	c.objects[path] = object
}

func (c *Cluster) serve(w http.ResponseWriter, r *http.Request) {
	var body domain.Document
	_ = json.NewDecoder(r.Body).Decode(&body) // Some requests have none.
	c.mu.Lock()
	intercept := c.intercept
	c.mu.Unlock()
	code, answer := 0, domain.Document{}
	if r.Header.Get("Authorization") != "Bearer "+Token {
		code = http.StatusUnauthorized
	} else if intercept != nil {
		code = intercept(r)
	}
	if code == 0 {
		code, answer = c.handle(r.Method, r.URL.Path, body)
	}
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer)
}

func (c *Cluster) handle(method, path string, body domain.Document) (int, domain.Document) {
	c.mu.Lock()
	defer c.mu.Unlock()
	path, status := strings.CutSuffix(path, "/status")
	if method == http.MethodPost {
		return c.create(path+"/"+body.Text("metadata", "name"), body)
	}
	stored := c.objects[path]
	seen := body.Text("metadata", "resourceVersion") + body.Text("preconditions", "resourceVersion")
	switch {
	case stored == nil:
		return http.StatusNotFound, nil
	case seen != "" && seen != stored.Text("metadata", "resourceVersion"):
		return http.StatusConflict, nil
	case method == http.MethodDelete:
		c.store(path, nil)
	case method == http.MethodPut && status:
		stored["status"] = body["status"]
		c.store(path, stored)
	case method == http.MethodPut:
		body["status"], stored = stored["status"], body
		c.store(path, stored)
	}
	return http.StatusOK, stored.Clone()
}

func (c *Cluster) create(path string, object domain.Document) (int, domain.Document) {
	if c.objects[path] != nil {
		return http.StatusConflict, nil
	}
	object.Set(fmt.Sprint("uid-", c.writes), "metadata", "uid")
	if object.Text("type") == "kubernetes.io/service-account-token" {
		object.Set(base64.StdEncoding.EncodeToString(fmt.Append(nil, "hush-issued-", c.writes)), "data", "token")
		object.Set(base64.StdEncoding.EncodeToString([]byte(c.CA)), "data", "ca.crt")
	}
	c.store(path, object)
	return http.StatusCreated, object.Clone()
}
