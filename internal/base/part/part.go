// Package part names the parts of Kubernetes that a node runs.
package part

// Name is that of a part, which a setting may reach.
type Name string

// The parts. The first four are static pods, named as their manifests are.
const (
	Etcd              Name = "etcd"
	APIServer         Name = "kube-apiserver"
	ControllerManager Name = "kube-controller-manager"
	Scheduler         Name = "kube-scheduler"
	Kubelet           Name = "kubelet"
	KubeProxy         Name = "kube-proxy"
	// Certificates are reissued; their servers load them without a restart.
	APIServerCertificate Name = "the API server's certificate"
	EtcdCertificates     Name = "etcd's certificates"
)

// StaticPods are the control plane's pods, in the order of need.
var StaticPods = []Name{Etcd, APIServer, ControllerManager, Scheduler}
