package sim

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
)

// The static pods, as host.pods has them.
const (
	etcdPod = iota
	apiServerPod
	managerPod
	schedulerPod
)

const (
	// startup is how long a static pod takes to listen.
	startup = 2 * time.Second
	// crashPause is how long the kubelet lets a container lie that has exited by itself.
	crashPause = 10 * time.Second
	// lingering is how long a replaced pod runs on, under a kubelet that is slow to end it.
	lingering = 30 * time.Second
	// badOption keeps its component from ever running.
	badOption   = "--external-hostname=bad"
	signingFlag = "--cluster-signing-cert-file="
)

// manifest is a static pod's.
type manifest struct {
	corev1.Pod
	uid, image string
	command    []string
	version    domain.Version
}

var manifestIn = parsed(func(content []byte) (*manifest, error) {
	pod, err := fromJSON[corev1.Pod](content)
	if err != nil {
		pod = &corev1.Pod{}
		if err := yaml.Unmarshal(content, pod); err != nil || len(pod.Spec.Containers) == 0 {
			return nil, errors.New("it is no pod")
		}
	}
	c := pod.Spec.Containers[0]
	return &manifest{*pod, fingerprint.Short(content), c.Image, c.Command, must(domain.ParseVersion(strings.TrimSuffix(c.Image[strings.LastIndex(c.Image, ":")+1:], "-0")))}, nil
})

var manifestPaths = func() (all [4]string) {
	for i, name := range part.StaticPods {
		all[i] = paths.Manifests + "/" + string(name) + ".yaml"
	}
	return all
}()

// container is the latest run in a static pod. The zero value is no pod.
type container struct {
	id       int
	manifest *manifest
	attempt  uint32
	// crashed says that it has exited by itself.
	started, exited time.Time
	crashed         bool
	// replaced is when the kubelet first saw another manifest.
	replaced time.Time
	// expires is that of the certificates that it has started with.
	expires time.Time
	// ca is an API server's or a controller manager's, and data what etcd runs on.
	ca   authority
	data etcdData
	// trusts names the CAs whose clients an API server or etcd takes.
	trusts []string
	keys   serverKeys
}

func (c container) admits(client *x509.Certificate) bool {
	return valid(client) && slices.Contains(c.trusts, client.Issuer.CommonName)
}

func (c container) running() bool { return c.id != 0 && c.exited.IsZero() }

func (c container) has(flag string) bool {
	return c.id != 0 && slices.Contains(c.manifest.command, flag)
}

func (h *host) kubeletRuns() bool { return !h.kubelet.IsZero() }

const checkpoint = paths.Kubelet + "/cpu_manager_state"

// startKubelet fails as the kubelet does on what it cannot use.
func (h *host) startKubelet(version domain.Version, broken bool) error {
	config, own, bootstrap := h.disk.Content(paths.KubeletConfig), kubeconfigIn(h.disk.Content(paths.KubeletKubeconfig)), kubeconfigIn(h.disk.Content(paths.BootstrapKubeconfig))
	switch certificate := h.kubeletCertificate(); {
	case broken || len(config) == 0 || bytes.Contains(config, []byte("/bad")):
		return errors.New("the kubelet cannot run with its configuration")
	case h.disk.Has(checkpoint) && !json.Valid(h.disk.Content(checkpoint)), h.disk.Has(paths.KubeletClientCert) && certificate == nil:
		return errors.New("the kubelet cannot read one of its own files")
	case own != nil && certificate != nil && time.Now().Before(certificate.NotAfter):
		if !h.disk.Has(paths.KubeletClientCert) {
			// It takes kubeadm's certificate over as its own.
			h.disk.Put(paths.KubeletClientCert, slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), leafKeys[0].pem))
		}
	case bootstrap == nil:
		return errors.New("the kubelet has no credentials")
	default:
		h.disk.Write(paths.KubeletKubeconfig, kubeconfigOf(bootstrap.server, bootstrap.ca, rotatingUser))
	}
	h.kubelet, h.credentials = version, *kubeconfigIn(h.disk.Content(paths.KubeletKubeconfig))
	if bootstrap != nil {
		h.credentials.token = bootstrap.token
	}
	for i := range h.pods {
		h.pods[i].crashed = false
	}
	return nil
}

func (h *host) kubeletCertificate() *x509.Certificate {
	if own := kubeconfigIn(h.disk.Content(paths.KubeletKubeconfig)); own != nil && !h.disk.Has(paths.KubeletClientCert) {
		return own.certificate
	}
	return certificateIn(h.disk.Content(paths.KubeletClientCert))
}

// syncPods makes the pods follow their manifests.
func (h *host) syncPods() {
	if !h.kubeletRuns() || h.runtimeError() != nil {
		return
	}
	for i, path := range manifestPaths {
		wanted, c := manifestIn(h.disk.Content(path)), &h.pods[i]
		if wanted == nil || c.id != 0 && c.manifest.uid != wanted.uid {
			if c.replaced = cmp.Or(c.replaced, time.Now()); h.slowToEnd && i == etcdPod && c.running() && time.Since(c.replaced) < lingering {
				continue
			}
			h.aboutToStop(i, false)
			*c = container{}
		}
		if wanted == nil || c.running() || c.crashed && time.Since(c.exited) < crashPause || !h.images[wanted.image] {
			continue
		}
		*c = container{id: h.world.next(), manifest: wanted, attempt: c.attempt + uint32(min(c.id, 1)), started: time.Now()}
		if err := h.startContainer(i); err != nil {
			c.exited, c.crashed = time.Now(), true
			h.disk.Put(fmt.Sprint(paths.PodLogs, "/", c.id), []byte("now stderr F "+err.Error()+"\n"))
		}
	}
}

func (h *host) startContainer(i int) error {
	c := &h.pods[i]
	if err := refusedFlag(strings.Join(c.manifest.command, " ")); err != nil || c.has(badOption) {
		return cmp.Or(err, errors.New("it cannot work with that option"))
	}
	var certificates []*x509.Certificate
	switch i {
	case etcdPod:
		ca := h.authority("etcd/ca")
		if h.leaf("etcd/server") == nil || h.leaf("etcd/peer") == nil || ca.Certificate == nil {
			return errors.New("it cannot load its certificates")
		}
		if h.etcdRunsOnlyWith != "" && !c.has(h.etcdRunsOnlyWith) {
			return errors.New("it cannot open its port")
		}
		c.expires, c.trusts = ca.NotAfter, namesIn(h.disk.Content(inPKI("etcd/ca.crt")))
		return h.startEtcd(c)
	case apiServerPod:
		if h.reserver != nil && !h.reserver.dead {
			return errors.New("bind: address already in use")
		}
		if h.etcdNeeds != "" && !h.pods[etcdPod].has(h.etcdNeeds) {
			return errors.New("it cannot connect to etcd")
		}
		c.ca, certificates = h.authority("ca"), []*x509.Certificate{h.leaf("apiserver"), h.leaf("apiserver-etcd-client"), h.authority("ca").Certificate}
		if c.has("--"+domain.EncryptionFlag+"="+domain.EncryptionConfig) && len(h.disk.Content(domain.EncryptionConfig)) == 0 || len(h.disk.Content(paths.PKI+"/sa.key")) == 0 {
			return errors.New("it cannot load its keys")
		}
		c.trusts, c.keys = namesIn(h.disk.Content(inPKI("ca.crt"))), h.serverKeys()
	default:
		for _, flag := range c.manifest.command {
			if file, signs := strings.CutPrefix(flag, signingFlag); signs && len(namesIn(h.disk.Content(file))) != 1 {
				return errors.New("it expects one certificate to sign with")
			}
		}
		c.ca, certificates = h.authority("ca"), []*x509.Certificate{nil}
		if own := kubeconfigIn(h.disk.Content(paths.Kubernetes + "/" + strings.TrimPrefix(string(part.StaticPods[i]), "kube-") + ".conf")); own != nil {
			certificates[0] = own.certificate
		}
	}
	if slices.ContainsFunc(certificates, func(c *x509.Certificate) bool { return c == nil || time.Until(c.NotBefore) > time.Second }) {
		return errors.New("it cannot load its certificates")
	}
	c.expires = slices.MinFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	return nil
}

// up reports whether a static pod listens.
func (h *host) up(i int) bool {
	return h.on && h.pods[i].running() && time.Since(h.pods[i].started) >= startup
}

// serving reports whether the API server is ready. It talks only to its own etcd.
func (h *host) serving() bool {
	return h.up(apiServerPod) && time.Now().Before(h.pods[apiServerPod].expires) && h.etcdHealthy()
}

func (h *host) healthy(i int) bool {
	switch i {
	case etcdPod:
		return h.etcdHealthy()
	case apiServerPod:
		return h.serving()
	}
	return h.up(i)
}

func (h *host) controlPlaneHealthy() bool {
	return h.serving() && h.up(managerPod) && h.up(schedulerPod)
}

// kubeletsCluster is the one that the kubelet reaches and trusts, or nil.
func (h *host) kubeletsCluster() *cluster {
	server := h.route(h.credentials.server)
	ca := authority{certificateIn(h.credentials.ca)}
	ip, _, _ := net.SplitHostPort(h.credentials.server)
	if server == nil || !h.reaches(server) || !server.serving() || !slices.Contains(namesIn(h.credentials.ca), server.pods[apiServerPod].ca.name()) || !valid(ca.Certificate) || !server.names("apiserver", ip) {
		return nil
	}
	return server.servedCluster()
}

// reportNode is the kubelet's talk with the cluster: it gets its certificate, registers and stays Ready.
func (h *host) reportNode() {
	c, certificate := h.kubeletsCluster(), h.kubeletCertificate()
	if c == nil {
		return
	}
	admitted := h.route(h.credentials.server).pods[apiServerPod].admits(certificate)
	if !admitted && !c.knowsToken(h.credentials.token) {
		return
	}
	if !admitted || time.Until(certificate.NotAfter) < validity/5 {
		issued := c.ca.issue(pkix.Name{CommonName: "system:node:" + h.name, Organization: []string{"system:nodes"}}, leafKeys[0])
		h.disk.Put(paths.KubeletClientCert, slices.Concat(issued, leafKeys[0].pem))
	}
	c.served = true
	c.hear(h)
}
