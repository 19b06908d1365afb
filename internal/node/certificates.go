package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

const (
	defaultValidity = 365 * 24 * time.Hour
	// imageDateSlack allows for a hardware clock that keeps local time.
	imageDateSlack = 24 * time.Hour
	// issuerSlack allows for the clock of the node that issued a certificate.
	issuerSlack = 5 * time.Minute
)

// leaves are kubeadm's certificates. etcd and kubectl read theirs at each connection, so nothing restarts for them.
var leaves = []struct {
	name, file, ca string
	user           part.Name
}{
	{"etcd-server", "etcd/server.crt", "etcd/ca", ""},
	{"etcd-peer", "etcd/peer.crt", "etcd/ca", ""},
	{"etcd-healthcheck-client", "etcd/healthcheck-client.crt", "etcd/ca", ""},
	{"apiserver", "apiserver.crt", "ca", part.APIServer},
	{"apiserver-etcd-client", "apiserver-etcd-client.crt", "etcd/ca", part.APIServer},
	{"apiserver-kubelet-client", "apiserver-kubelet-client.crt", "ca", part.APIServer},
	{"front-proxy-client", "front-proxy-client.crt", "front-proxy-ca", part.APIServer},
	{"controller-manager.conf", "", "ca", part.ControllerManager},
	{"scheduler.conf", "", "ca", part.Scheduler},
	{"admin.conf", "", "ca", ""},
	{"super-admin.conf", "", "ca", ""},
}

// clusterDocument is the ClusterConfiguration as far as the node knows it without asking the cluster.
func (s *step) clusterDocument() domain.Document {
	if member := s.State.Member; member != nil && member.Applied.Cluster != nil {
		return member.Applied.Cluster
	}
	return s.config.Kubeadm.Cluster
}

// observeCertificates also judges the clock, by the dates that cannot lie in the future.
func (s *step) observeCertificates() {
	kubeadmPath, _ := s.machine.Programs.Find("kubeadm")
	for _, file := range []string{paths.Binary, kubeadmPath, "/usr/lib/os-release"} {
		if info, err := s.machine.Disk.Stat(file); err == nil && s.Now.Before(info.ModTime().Add(-imageDateSlack)) {
			s.ClockError = "before this image was built, on " + info.ModTime().UTC().Format(time.DateOnly)
		}
	}
	if !s.Joined() {
		return
	}
	describe := func(name string, content []byte) (api.Certificate, bool) {
		from, until := pki.Validity(content)
		if s.Now.Before(from.Add(-issuerSlack)) {
			s.ClockError = fmt.Sprintf("before its certificate %s was issued, on %s", name, from.UTC().Format(time.DateOnly))
		}
		return api.Certificate{Name: name, Expires: until}, !until.IsZero()
	}
	dir, found := s.files().Layout.CertificatesDir, &s.Certificates
	for _, name := range []string{"ca", "front-proxy-ca", "etcd/ca"} {
		content := s.machine.Disk.Content(filepath.Join(dir, name+".crt"))
		if ca, ok := describe(name+".crt", content); ok {
			found.CAs = append(found.CAs, ca)
		}
	}
	for _, leaf := range leaves {
		content := s.machine.Disk.Content(filepath.Join(dir, leaf.file))
		if leaf.file == "" {
			content = kube.ClientCertificate(s.machine.Disk, filepath.Join(paths.Kubernetes, leaf.name))
		}
		if certificate, ok := describe(leaf.name, content); ok && s.Disk.ControlPlane == machine.Yes {
			certificate.External = s.machine.Disk.Exists(filepath.Join(dir, leaf.ca+".key")) != machine.Yes
			found.Leaves = append(found.Leaves, certificate)
		}
	}
	found.Kubelet, _ = describe("kubelet.conf", kube.ClientCertificate(s.machine.Disk, paths.KubeletKubeconfig))
	validity, _ := time.ParseDuration(s.clusterDocument().Text("certificateValidityPeriod"))
	if found.Validity = defaultValidity; validity > 0 && s.Version.AtLeast(render.FirstV1Beta4Minor) {
		found.Validity = validity
	}
	if bootstrap, err := kube.LoadKubeconfig(s.machine.Disk, paths.BootstrapKubeconfig); err == nil && !slices.Contains(s.State.Given, paths.BootstrapKubeconfig) {
		found.BootstrapToken, _, _ = strings.Cut(bootstrap.BearerToken, ".")
	}
}

func (s *step) renewCertificates(ctx context.Context) error {
	if s.plan.Renewal.Urgent {
		return s.renew(ctx)
	}
	return s.withAdmin(func(admin access) error { return s.exclusively(ctx, admin, plan.MayRestart, s.renew) })
}

func (s *step) renew(ctx context.Context) error {
	s.progress("Renewing certificates: " + strings.Join(s.plan.Renewal.Names, ", ") + ".")
	// An upgrade that is under way has a checkpoint already, and must keep its record.
	ownChange := s.State.Change == nil
	if ownChange {
		if err := s.beginChange(state.Change{Renewal: true}); err != nil {
			return err
		}
	}
	// With a config of its own kubeadm does not ask the cluster. Names and SANs come from the old certificates.
	cluster := domain.Document{
		"apiVersion": render.APIVersion(s.Version), "kind": "ClusterConfiguration",
		"kubernetesVersion": s.Version.String(), "certificatesDir": s.files().Layout.CertificatesDir,
	}
	if s.Version.AtLeast(render.FirstV1Beta4Minor) {
		cluster["certificateValidityPeriod"] = s.Certificates.Validity.String()
		cluster["encryptionAlgorithm"] = cmp.Or(s.clusterDocument().Text("encryptionAlgorithm"), "RSA-2048")
	}
	documents, err := s.phaseDocuments(s.config, cluster, nil)
	if err != nil {
		return err
	}
	var users []part.Name
	for _, leaf := range leaves {
		if !slices.Contains(s.plan.Renewal.Names, leaf.name) {
			continue
		}
		if err := s.kubeadm().RunWith(ctx, documents, "certs", "renew", leaf.name); err != nil {
			return err
		}
		if leaf.user != "" && !slices.Contains(users, leaf.user) {
			users = append(users, leaf.user)
		}
	}
	if err := s.restartUsers(ctx, users); err != nil || !ownChange {
		return err
	}
	if err := s.endChange(func(*state.Member) {}); err != nil || s.plan.Renewal.Urgent {
		return err
	}
	// The Lease is kept until this control plane is well again.
	return retry.Until(ctx, s.healthLimit(), time.Second, s.checkControlPlane)
}

// restartUsers stops the containers that hold old certificates, and the kubelet starts them again.
func (s *step) restartUsers(ctx context.Context, users []part.Name) error {
	pods := map[string][]string{}
	for _, component := range users {
		pods[string(component)] = []string{string(component)}
	}
	// The user's own static pods, such as kube-vip, may have a renewed kubeconfig mounted.
	for _, pod := range staticpod.All(s.machine.Disk, paths.Manifests) {
		if slices.ContainsFunc(s.plan.Renewal.Names, func(name string) bool { return pod.Mounts(filepath.Join(paths.Kubernetes, name)) }) {
			pods[pod.Name] = pod.ContainerNames()
		}
	}
	var failures error
	crashing := false
	for pod, containers := range pods {
		for _, container := range containers {
			run, err := s.runtime().Latest(ctx, pod+"-"+s.name(), container)
			if crashing = crashing || run.Exited; err == nil && run.Running {
				err = s.runtime().Stop(ctx, run.ID)
			}
			failures = errors.Join(failures, err)
		}
	}
	if crashing {
		// The kubelet would wait up to five minutes before the next try.
		failures = errors.Join(failures, s.units().Restart(ctx, systemd.Kubelet))
	}
	return failures
}

func (s *step) bootstrapKubelet(ctx context.Context) error {
	if err := s.writeBootstrapKubeconfig(); err != nil {
		return err
	}
	return s.units().Restart(ctx, systemd.Kubelet)
}

func (s *step) dropBootstrapToken(context.Context) error {
	return s.machine.Disk.Remove(paths.BootstrapKubeconfig)
}

// writeBootstrapKubeconfig replaces the file that kubeadm deletes, and without which a kubelet that lacks a valid certificate does not start.
func (s *step) writeBootstrapKubeconfig() error {
	cluster := &clientcmdapi.Cluster{Server: "https://" + s.config.Endpoint.String()}
	if own, err := kube.LoadKubeconfig(s.machine.Disk, paths.KubeletKubeconfig); err == nil {
		// The kubelet makes its kubeconfig anew from this one.
		cluster.Server = own.Host
	}
	var err error
	if cluster.CertificateAuthorityData, err = s.machine.Disk.ReadFile(filepath.Join(s.files().Layout.CertificatesDir, "ca.crt")); err != nil {
		return err
	}
	const name = "bootstrap"
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: s.config.Token.BootstrapToken()}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return s.machine.Disk.Write(paths.BootstrapKubeconfig, content, 0o600)
}
