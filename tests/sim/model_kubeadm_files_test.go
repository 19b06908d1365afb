package sim

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/tests/fakeapi"
)

// The files that kubeadm makes, in its own order.

// leaves are the certificates, each with its name in `certs renew`, its file and its CA.
var leaves = [][3]string{
	{"apiserver", "apiserver", "ca"}, {"apiserver-kubelet-client", "apiserver-kubelet-client", "ca"}, {"front-proxy-client", "front-proxy-client", "front-proxy-ca"},
	{"etcd-server", "etcd/server", "etcd/ca"}, {"etcd-peer", "etcd/peer", "etcd/ca"}, {"etcd-healthcheck-client", "etcd/healthcheck-client", "etcd/ca"},
	{"apiserver-etcd-client", "apiserver-etcd-client", "etcd/ca"},
}

var users = map[string]pkix.Name{
	"admin.conf":              {CommonName: "kubernetes-admin", Organization: []string{"kubeadm:cluster-admins"}},
	"super-admin.conf":        {CommonName: "kubernetes-super-admin", Organization: []string{"system:masters"}},
	"controller-manager.conf": {CommonName: "system:kube-controller-manager"},
	"scheduler.conf":          {CommonName: "system:kube-scheduler"},
}

func inPKI(name string) string { return paths.PKI + "/" + name }

func (k *kubeadm) caFile() []byte { return k.disk.Content(inPKI("ca.crt")) }

// signer is a CA whose key is there too.
func (k *kubeadm) signer(name string) (ca authority) {
	k.look(func() error {
		if ca = k.authority(name); ca.Certificate == nil || len(k.disk.Content(inPKI(name+".key"))) == 0 {
			return errors.New("cannot load the CA " + name)
		}
		return nil
	})
	return ca
}

func (k *kubeadm) writePair(name string, certificate func() []byte, key []byte) {
	k.write(inPKI(name+".key"), func() []byte { return key })
	k.write(inPKI(name+".crt"), certificate)
}

// issue takes the names from the settings, or from the certificate that it renews.
func (k *kubeadm) issue(leaf [3]string, key keyPair) {
	ca := k.signer(leaf[2])
	endpoint, _, _ := net.SplitHostPort(k.cluster.Text("controlPlaneEndpoint"))
	hosts := append(k.cluster.Texts("apiServer", "certSANs"), k.ip, endpoint)
	k.look(func() error {
		if old := certificateIn(k.disk.Content(inPKI(leaf[1] + ".crt"))); old != nil {
			hosts = nil
			for _, ip := range old.IPAddresses {
				hosts = append(hosts, ip.String())
			}
		}
		return nil
	})
	k.writePair(leaf[1], func() []byte { return ca.issue(pkix.Name{CommonName: "kube-" + leaf[0]}, key, hosts...) }, key.pem)
}

// certificates keeps those that it finds, and refuses those that it cannot use.
func (k *kubeadm) certificates(which string) {
	hasPart := func(name string) bool { return k.has(inPKI(name+".key")) || k.has(inPKI(name+".crt")) }
	for _, leaf := range leaves {
		if which != "all" && which != leaf[0] {
			continue
		}
		if !hasPart(leaf[2]) {
			certificate, key := newAuthority(fmt.Sprint(leaf[2], " of ", k.name, " at ", time.Now().UnixNano()))
			k.writePair(leaf[2], func() []byte { return certificate }, key)
		}
		if !hasPart(leaf[1]) {
			k.issue(leaf, leafKeys[0])
		}
		ca := k.signer(leaf[2])
		k.look(func() error {
			if !ca.admits(k.leaf(leaf[1])) {
				return errors.New("cannot use the existing " + leaf[1])
			}
			return nil
		})
	}
	if which == "all" && !k.has(inPKI("sa.key")) {
		k.write(inPKI("sa.key"), func() []byte { return leafKeys[0].pem })
		k.write(inPKI("sa.pub"), func() []byte { return []byte(publicPEM(leafKeys[0].pem)) })
	}
}

func (k *kubeadm) writeKubeconfig(name, server string, user pkix.Name) {
	ca := k.signer("ca")
	k.write(paths.Kubernetes+"/"+name, func() []byte {
		return kubeconfigOf(server, k.caFile(), clientcmdv1.AuthInfo{ClientCertificateData: ca.issue(user, leafKeys[0]), ClientKeyData: leafKeys[0].pem})
	})
}

func (k *kubeadm) kubeconfigs(founder bool) {
	for _, name := range []string{"admin.conf", "super-admin.conf", "kubelet.conf", "controller-manager.conf", "scheduler.conf"} {
		server, user := k.apiAddress(), users[name]
		if strings.HasSuffix(name, "admin.conf") {
			server = k.cluster.Text("controlPlaneEndpoint")
		} else if name == "kubelet.conf" {
			user = pkix.Name{CommonName: "system:node:" + k.name, Organization: []string{"system:nodes"}}
		}
		if path := paths.Kubernetes + "/" + name; k.has(path) {
			k.look(func() error {
				if found := kubeconfigIn(k.disk.Content(path)); found == nil || !bytes.Equal(found.ca, k.caFile()) {
					return errors.New("cannot use the existing " + name)
				}
				return nil
			})
		} else if founder || name != "kubelet.conf" && name != "super-admin.conf" {
			k.writeKubeconfig(name, server, user)
		}
	}
}

// renew takes names and addresses from the old file, and passes over one that is missing.
func (k *kubeadm) renew(name string) {
	i := slices.IndexFunc(leaves, func(leaf [3]string) bool { return leaf[0] == name })
	var old *kubeconfig
	key := leafKeys[0]
	k.look(func() error {
		if i >= 0 && bytes.Equal(k.disk.Content(inPKI(leaves[i][1]+".key")), key.pem) {
			key = leafKeys[1]
		}
		if old = kubeconfigIn(k.disk.Content(paths.Kubernetes + "/" + name)); i < 0 && old == nil || i >= 0 && certificateIn(k.disk.Content(inPKI(leaves[i][1]+".crt"))) == nil {
			return errors.New("cannot load the existing " + name)
		}
		return nil
	})
	if i >= 0 {
		k.issue(leaves[i], key)
	} else if old != nil {
		k.writeKubeconfig(name, old.server, users[name])
	}
}

// sharedKeys are the files that control planes have in common.
var sharedKeys = []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key", "sa.pub", "sa.key"}

func sealer(key string) cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(must(hex.DecodeString(key))))))
}

func (k *kubeadm) uploadCertificates() {
	k.call("upload the certificates", func(c *cluster) error {
		uploaded := corev1.Secret{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "Secret"}}}, Data: map[string][]byte{}}
		for _, name := range sharedKeys {
			uploaded.Data[strings.ReplaceAll(name, "/", "-")] = sealer(k.own.Text("certificateKey")).Seal(nil, nil, k.disk.Content(inPKI(name)), nil)
		}
		fakeapi.Put(c.api, secrets+"kubeadm-certs", uploaded)
		return nil
	})
}

func (k *kubeadm) downloadCertificates() {
	var uploaded corev1.Secret
	k.withCluster(k.look, func(c *cluster) error {
		uploaded = fakeapi.Read[corev1.Secret](c.api, secrets+"kubeadm-certs")
		return nil
	})
	for _, name := range sharedKeys {
		content, err := sealer(k.own.Text("controlPlane", "certificateKey")).Open(nil, nil, uploaded.Data[strings.ReplaceAll(name, "/", "-")], nil)
		k.fail(err)
		k.write(inPKI(name), func() []byte { return content })
	}
}

func flagsIn(document domain.Document, path ...string) (flags []string) {
	args, _ := document.Get(path...).([]any)
	for _, arg := range args {
		fields := domain.Document(arg.(map[string]any))
		flags = append(flags, "--"+fields.Text("name")+"="+fields.Text("value"))
	}
	return flags
}

func (k *kubeadm) manifest(i int, flags ...string) []byte {
	name, section := string(part.StaticPods[i]), [][]string{{"etcd", "local"}, {"apiServer"}, {"controllerManager"}, {"scheduler"}}[i]
	switch i {
	case etcdPod:
		flags = append(flags, "--name="+k.name, peerFlag+k.ip+":2380")
	case managerPod:
		flags = append(flags, signingFlag+inPKI("ca.crt"))
	}
	container := corev1.Container{
		Name: name, Image: containerImage(name, k.clusterVersion()), Command: slices.Concat([]string{name}, flags, flagsIn(k.cluster, append(section, "extraArgs")...)),
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromInt(podPorts[i])}}},
	}
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"tier": "control-plane", "component": name}}}
	switch i {
	case etcdPod:
		pod.Annotations = map[string]string{"kubeadm.kubernetes.io/etcd.advertise-client-urls": "https://" + k.ip + ":2379"}
		pod.Spec.Volumes = []corev1.Volume{{Name: "etcd-data", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: paths.EtcdData}}}}
		if tag := k.cluster.Text("etcd", "local", "imageTag"); tag != "" {
			container.Image = "registry.k8s.io/etcd:" + tag
		}
	case apiServerPod:
		pod.Annotations = map[string]string{"kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": k.apiAddress()}
		container.VolumeMounts = []corev1.VolumeMount{{Name: "files", MountPath: paths.Kubernetes}}
		pod.Spec.Volumes = []corev1.Volume{{Name: "files", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: paths.Kubernetes}}}}
	}
	pod.Spec.Containers = []corev1.Container{container}
	return must(json.Marshal(pod))
}

func (k *kubeadm) writeManifest(i int) {
	k.write(k.manifests+"/"+path.Base(manifestPaths[i]), func() []byte { return k.manifest(i) })
}

func (k *kubeadm) writeKubeletConfig() {
	k.write(paths.KubeletConfig, func() []byte { return must(json.Marshal(k.kubeletConfig)) })
}

func (k *kubeadm) kubeletStart() {
	k.do("stop the kubelet", func() error { k.stopUnit(kubeletUnit); return nil })
	k.write(paths.KubeletFlags, func() []byte {
		return fmt.Appendf(nil, "KUBELET_KUBEADM_ARGS=%q\n", strings.Join(flagsIn(k.own, "nodeRegistration", "kubeletExtraArgs"), " "))
	})
	k.writeKubeletConfig()
	k.do("start the kubelet", func() error { k.restartUnit(kubeletUnit); return nil })
}

func (k *kubeadm) kubeletFinalize() {
	k.write(paths.KubeletKubeconfig, func() []byte { return kubeconfigOf(k.apiAddress(), k.caFile(), rotatingUser) })
	k.do("restart the kubelet", func() error { k.restartUnit(kubeletUnit); return nil })
}
