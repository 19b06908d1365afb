package upstream

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/shape"
)

// checkKubeletFlag refuses a misspelt flag and a value of the wrong type. Any other
// unknown flag is only a warning, because a later or a vendor's kubelet may have it.
func (l *Checker) checkKubeletFlag(arg *reading.Entry, name string) {
	const lookUp = "look it up in `kubelet --help`"
	if kind, known := kubeletFlagKinds()[name]; known {
		if !fitsFlag(arg.Text(), kind) {
			l.Refuse(arg, "the kubelet cannot read "+l.Quote(arg.Text())+", and would not start", "write "+(&shape.Shape{Kind: kind}).Describe())
		}
	} else if l.Warnings.Full() || l.Problems.Full() { // With no room to warn, it does not pass unchecked.
		l.Refuse(arg, "not a known flag", lookUp)
	} else if near := reading.Nearest(name, slices.Sorted(maps.Keys(kubeletFlagKinds()))); near != "" {
		l.Refuse(arg, "the kubelet has no such flag, and would not start", "did you mean "+near+"?")
	} else {
		l.Warn(arg, "not a known flag; a kubelet that lacks it does not start", lookUp)
	}
}

// fitsFlag reads a value as the kubelet's command line does, which is stricter than YAML.
func fitsFlag(value string, kind shape.Kind) bool {
	var err error
	switch kind {
	case shape.Bool:
		_, err = strconv.ParseBool(value)
	case shape.Integer:
		_, err = strconv.ParseInt(value, 0, 64)
	case shape.Duration:
		_, err = time.ParseDuration(value)
	default:
	}
	return err == nil
}

// kubeletFlagKinds has every flag of any release.
var kubeletFlagKinds = sync.OnceValue(func() map[string]shape.Kind {
	kinds := map[string]shape.Kind{}
	afterEveryRelease := domain.Version{Major: 2}
	for _, name := range render.RemovedKubeletFlags(afterEveryRelease) {
		kinds[name] = shape.Text
	}
	for kind, names := range kubeletFlags {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = kind
		}
	}
	return kinds
})

// kubeletFlags are the flags that no release has removed so far, by the kind of their value.
var kubeletFlags = map[shape.Kind]string{
	shape.Bool: `
		anonymous-auth authentication-token-webhook cgroups-per-qos contention-profiling cpu-cfs-quota
		enable-controller-attach-detach enable-debugging-handlers enable-server exit-on-lock-contention
		experimental-allocatable-ignore-eviction fail-cgroupv1 fail-swap-on kernel-memcg-notification
		local-storage-capacity-isolation log-json-split-stream log-text-split-stream make-iptables-util-chains
		protect-kernel-defaults register-node rotate-certificates rotate-server-certificates runonce
		serialize-image-pulls`,
	shape.Duration: `
		authentication-token-webhook-cache-ttl authorization-webhook-cache-authorized-ttl
		authorization-webhook-cache-unauthorized-ttl cpu-cfs-quota-period cpu-manager-reconcile-period
		eviction-pressure-transition-period file-check-frequency housekeeping-interval http-check-frequency
		log-flush-frequency minimum-container-ttl-duration minimum-image-ttl-duration node-status-update-frequency
		runtime-request-timeout streaming-connection-idle-timeout sync-frequency volume-stats-agg-period`,
	shape.Integer: `
		container-log-max-files event-burst event-qps eviction-max-pod-grace-period healthz-port
		image-gc-high-threshold image-gc-low-threshold kube-api-burst kube-api-qps max-open-files max-pods
		maximum-dead-containers maximum-dead-containers-per-container node-status-max-images oom-score-adj
		pod-max-pids pods-per-core port read-only-port registry-burst registry-qps v`,
	shape.Text: `
		address allowed-unsafe-sysctls authorization-mode bootstrap-kubeconfig cert-dir cgroup-driver cgroup-root
		client-ca-file cloud-provider cluster-dns cluster-domain config config-dir container-log-max-size
		container-runtime-endpoint cpu-manager-policy cpu-manager-policy-options enforce-node-allocatable
		eviction-hard eviction-minimum-reclaim eviction-soft eviction-soft-grace-period experimental-mounter-path
		feature-gates hairpin-mode healthz-bind-address hostname-override image-credential-provider-bin-dir
		image-credential-provider-config image-service-endpoint kube-api-content-type kube-reserved
		kube-reserved-cgroup kubeconfig kubelet-cgroups lock-file log-json-info-buffer-size log-text-info-buffer-size
		logging-format manifest-url manifest-url-header memory-manager-policy node-ip node-labels pod-cidr
		pod-manifest-path provider-id qos-reserved register-with-taints reserved-cpus reserved-memory resolv-conf
		root-dir runtime-cgroups seccomp-default system-cgroups system-reserved system-reserved-cgroup tls-cert-file
		tls-cipher-suites tls-min-version tls-private-key-file topology-manager-policy topology-manager-policy-options
		topology-manager-scope vmodule volume-plugin-dir`,
}
