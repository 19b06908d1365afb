package sim

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/tests/fakeapi"
)

const (
	system     = "/api/v1/namespaces/kube-system"
	configMaps = system + "/configmaps/"
	secrets    = system + "/secrets/"
	nodes      = "/api/v1/nodes"
	rbac       = "/apis/rbac.authorization.k8s.io/v1"

	clusterInfo    = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
	adminBinding   = rbac + "/clusterrolebindings/kubeadm:cluster-admins"
	kubeletBinding = rbac + "/clusterrolebindings/kubeadm:apiserver-kubelet-client"
	nodeLeases     = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/"
	joinEvents     = rbac + "/namespaces/default/rolebindings/kairos-kubeadm-join-events"
	ourLease       = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kairos-kubeadm"
)

// askAPIServer stands before the cluster's objects as TLS, authentication and RBAC do.
func (t transport) askAPIServer(server *host, r *http.Request, answer func(int, []byte) error) error {
	run := server.pods[apiServerPod]
	if !server.up(apiServerPod) {
		return refused
	}
	if !t.tls.InsecureSkipVerify && (!run.ca.isIn(t.tls.RootCAs) || time.Now().After(run.expires) || !server.names("apiserver", cmp.Or(t.tls.ServerName, r.URL.Hostname()))) {
		return errors.New("tls: failed to verify certificate")
	}
	if !server.serving() {
		return answer(http.StatusInternalServerError, nil)
	}
	c := server.servedCluster()
	switch code := c.authorize(run, clientOf(t.tls), r); {
	case code != 0:
		return answer(code, nil)
	case r.URL.Path == "/version":
		return answer(http.StatusOK, []byte(`{"gitVersion":"`+run.manifest.version.String()+`"}`))
	case r.URL.Path == "/readyz", strings.HasPrefix(r.URL.Path, "/apis/") && strings.Count(r.URL.Path, "/") == 3 && c.api.Raw(r.URL.Path) == nil:
		return answer(http.StatusOK, []byte("{}"))
	case r.URL.Path == nodeLeases+t.name:
		// A stored one would have the controllers run every second.
		return answer(http.StatusOK, must(json.Marshal(coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: c.renewed[t.index]}}})))
	case r.Method == http.MethodGet, r.URL.Path == fakeapi.TokenReviews:
		t.requests++
		return answer(c.api.Answer(r))
	case c.refusesWrites():
		return answer(http.StatusInternalServerError, []byte(`{"message":"etcdserver: mvcc: database space exceeded"}`))
	}
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if strings.HasSuffix(r.URL.Path, "/events") || bytes.HasPrefix(body, []byte(`{"metadata":{"annotations":{"kairos-kubeadm.io/`)) && !bytes.Contains(body, []byte(`"spec"`)) && !bytes.Contains(body, []byte(`"labels"`)) {
		// The status is published beside the loop, and is no action's effect.
		return answer(c.api.Answer(r))
	}
	return t.effect(r.Method+" "+r.URL.Path, func() error {
		if r.URL.Path == ourLease && bytes.Contains(body, []byte(`"holderIdentity":""`)) {
			t.disturbing = false
		} else if r.URL.Path == precious {
			c.preciousKey = run.keys.encrypts
		}
		return answer(c.api.Answer(r))
	})
}

func (c *cluster) knowsToken(token string) bool {
	id, secret, _ := strings.Cut(token, ".")
	return secret != "" && bytes.Contains(c.api.Raw(secrets+"bootstrap-token-"+id), []byte(base64.StdEncoding.EncodeToString([]byte(secret))))
}

// authorize returns the status code of a refusal, or zero.
func (c *cluster) authorize(server container, client *x509.Certificate, r *http.Request) int {
	path, reads := r.URL.Path, r.Method == http.MethodGet
	token, joins := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	var user pkix.Name
	if client != nil {
		user = client.Subject
	}
	node, isNode := strings.CutPrefix(user.CommonName, "system:node:")
	shared := func() bool {
		return path == configMaps+"kubeadm-config" || path == configMaps+"kubelet-config" ||
			strings.HasPrefix(path, configMaps) && c.api.Raw(rbac+"/namespaces/kube-system/rolebindings/"+strings.TrimPrefix(path, configMaps)) != nil
	}
	switch {
	case client != nil && !server.admits(client), joins && !c.knowsToken(token):
		return http.StatusUnauthorized
	case path == clusterInfo, path == "/readyz", path == "/version", slices.Contains(user.Organization, "system:masters"):
	case slices.Contains(user.Organization, "kubeadm:cluster-admins") && c.api.Raw(adminBinding) != nil:
	case user.CommonName == "system:kube-controller-manager" && path == system:
	case joins && reads && (shared() || path == secrets+"kubeadm-certs" || strings.HasPrefix(path, nodes+"/") || strings.HasPrefix(path, "/apis/")):
	case joins && !reads && strings.HasSuffix(path, "/events") && c.api.Raw(joinEvents) != nil:
	case isNode && (reads && (shared() || path == "/api/v1/pods") || path == nodes+"/"+node && r.Method != http.MethodDelete):
	case isNode && (strings.HasSuffix(path, "/eviction") || strings.HasSuffix(path, "/events")):
	default:
		return http.StatusForbidden
	}
	return 0
}
