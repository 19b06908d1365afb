package components

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/upstream"
)

// kubeletLimits are of fields in which 0 asks for the default.
var kubeletLimits = []limit{
	{"containerLogMonitorInterval", 3, endless, "s"}, {"eventBurst", 0, endless, ""}, {"imageMaximumGCAge", 0, endless, "s"},
	{"kubeAPIBurst", 0, endless, ""}, {"maxOpenFiles", 0, endless, ""}, {"maxPods", 0, endless, ""},
	{"nodeLeaseDurationSeconds", 1, endless, ""}, {"podsPerCore", 0, endless, ""}, {"port", 1, 65535, ""}, {"registryBurst", 0, endless, ""},
	{"syncFrequency", 0, endless, "s"},
}

// exactKubeletLimits are of those in which 0 is meant.
var exactKubeletLimits = []limit{
	{"containerLogMaxFiles", 2, endless, ""}, {"containerLogMaxWorkers", 1, endless, ""}, {"cpuCFSQuotaPeriod", 0.001, 1, "s"},
	{"crashLoopBackOff.maxContainerRestartPeriod", 1, 300, "s"}, {"eventRecordQPS", 0, endless, ""}, {"healthzPort", 0, 65535, ""},
	{"imageGCHighThresholdPercent", 0, 100, ""}, {"imageGCLowThresholdPercent", 0, 100, ""}, {"iptablesDropBit", 0, 31, ""},
	{"iptablesMasqueradeBit", 0, 31, ""}, {"kubeAPIQPS", 0, endless, ""}, {"maxParallelImagePulls", 1, endless, ""},
	{"memoryThrottlingFactor", 0.000001, 1, ""}, {"nodeStatusMaxImages", -1, endless, ""}, {"oomScoreAdj", -1000, 1000, ""},
	{"readOnlyPort", 0, 65535, ""}, {"registryPullQPS", 0, endless, ""}, {"tracing.samplingRatePerMillion", 0, 1e6, ""},
}

// gatedFields may be set only while their gate is on.
var gatedFields = []struct{ field, gate string }{
	{"crashLoopBackOff.maxContainerRestartPeriod", "KubeletCrashLoopBackOffMax"}, {"enableSystemLogQuery", "NodeLogQuery"},
	{"imageMaximumGCAge", "ImageMaximumGCAge"}, {"imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages"},
	{"memorySwap.swapBehavior", "NodeSwap"}, {"preloadedImagesVerificationAllowlist", "KubeletEnsureSecretPulledImages"},
	{"serverTLSBootstrap", "RotateKubeletServerCertificate"}, {"shutdownGracePeriod", shutdownGate}, {"shutdownGracePeriodCriticalPods", shutdownGate},
	{"shutdownGracePeriodByPodPriority", "GracefulNodeShutdownBasedOnPodPriority"},
}

const shutdownGate = "GracefulNodeShutdown"

func (k kubelet) checkValues() {
	for _, l := range kubeletLimits {
		k.within(k.field(l.name), l)
	}
	for _, l := range exactKubeletLimits {
		k.within(k.get(l.name), l)
	}
	for _, gated := range gatedFields {
		k.needsGate(k.gates, k.get(gated.field).given(), gated.gate)
	}
	if period := k.get("cpuCFSQuotaPeriod"); period.or(0.1) != 0.1 {
		k.needsGate(k.gates, period, "CustomCPUCFSQuotaPeriod")
	}
	for _, name := range []string{"cgroupDriver", "hairpinMode", "cpuManagerPolicy", "memoryManagerPolicy", "topologyManagerPolicy", "topologyManagerScope"} {
		if s := k.get(name); s != nil && s.flag {
			k.among(s, k.Schema.Shape.At("config."+upstream.KubeletSection+"."+name).Choices...)
		}
	}
	k.among(k.get("memorySwap.swapBehavior"), map[bool][]string{true: {"LimitedSwap", "UnlimitedSwap"}, false: {"LimitedSwap", "NoSwap"}}[k.OlderThan(30)]...)
	k.checkLogging(k.gates, first(k.flags.key("logging-format"), k.get("logging.format")))
	k.checkHiddenMetrics(k.get("showHiddenMetricsForVersion"))
	if ids := k.get("userNamespaces.idsPerPod"); ids != nil && (ids.or(0) <= 0 || math.Mod(ids.or(0), 65536) != 0) {
		k.dies("it is not a multiple of 65536", "write one", ids)
	}
	k.checkTLS(k.get("tlsCipherSuites"), k.get("tlsMinVersion"))
	k.needs(k.get("tlsCertFile").given(), "tlsPrivateKeyFile")
	k.needs(k.get("tlsPrivateKeyFile").given(), "tlsCertFile")
	k.checkImages()
	if size := k.field("containerLogMaxSize"); size != nil && !reading.IsQuantity(size.text) {
		k.dies(k.Quote(size.text)+" is not an amount", "write it like 10Mi", size)
	}
	if query, handler := k.get("enableSystemLogQuery"), k.get("enableSystemLogHandler"); query.is(true) && handler.is(false) {
		k.dies("it needs enableSystemLogHandler", "switch that on", query, handler)
	}
	if once := k.get("runOnce"); once.is(true) {
		k.dies("a node cannot be run once", "remove it", once)
	}
	if dir := k.get("podLogsDir").given(); dir != nil && path.Clean(dir.text) != dir.text {
		k.dies("the path is not in its shortest form", "write "+k.Quote(path.Clean(dir.text)), dir)
	}
	if dir := k.field("staticPodPath"); dir != nil && path.Clean(dir.text) != paths.Manifests && k.Role.IsControlPlane() {
		k.warn(dir, "kubeadm writes the control plane's manifests to "+paths.Manifests+", so the kubelet would not start it", "remove it, and use node.staticPods")
	}
	for _, name := range k.get("allowedUnsafeSysctls").words() {
		if !slices.ContainsFunc(namespacedSysctls, func(prefix string) bool { return strings.HasPrefix(strings.ReplaceAll(name, "/", "."), prefix) }) {
			k.dies("the sysctl "+k.Quote(name)+" is the whole machine's, and not a pod's", "set it in node.sysctls", k.get("allowedUnsafeSysctls"))
		}
	}
}

// checkOwnFlags is for those that have no field here.
func (k kubelet) checkOwnFlags() {
	flags := *k.program
	flags.settings, flags.partial = k.flags, false
	flags.among(flags.get("authorization-mode"), "Webhook", "AlwaysAllow")
	flags.needs(flags.get("exit-on-lock-contention").given(), "lock-file")
	flags.needs(flags.get("image-credential-provider-config").given(), "image-credential-provider-bin-dir")
	for _, taint := range flags.get("register-with-taints").words() {
		if !strings.Contains(taint, ":") && !strings.HasSuffix(taint, "-") {
			flags.dies("the taint "+k.Quote(taint)+" has no effect", "write key=value:NoSchedule", flags.get("register-with-taints"))
		}
	}
	if !k.OlderThan(32) {
		flags.among(flags.get("cloud-provider"), "external")
	}
}

var namespacedSysctls = []string{"kernel.shm", "kernel.msg", "kernel.sem", "kernel.domainname", "fs.mqueue.", "net.", "user."}

func (k kubelet) checkImages() {
	high, low := k.get("imageGCHighThresholdPercent"), k.get("imageGCLowThresholdPercent")
	if low.or(80) >= high.or(85) {
		k.dies(fmt.Sprintf("imageGCLowThresholdPercent (%v) is not below imageGCHighThresholdPercent (%v)", low.or(80), high.or(85)), "set both", high, low)
	}
	if most, least := k.field("imageMaximumGCAge"), k.field("imageMinimumGCAge"); most.or(0) > 0 && most.or(0) <= least.or(120) {
		k.dies("imageMaximumGCAge is not above imageMinimumGCAge, which is 2m by default", "lengthen it", most, least)
	}
	if parallel, serial := k.get("maxParallelImagePulls"), k.get("serializeImagePulls"); parallel.or(1) > 1 && serial.is(true) {
		k.excludes(parallel, serial)
	}
}

func (k kubelet) checkShutdown() {
	whole, critical := k.get("shutdownGracePeriod").given(), k.get("shutdownGracePeriodCriticalPods").given()
	k.within(whole, limit{low: 1, high: endless, unit: "s"})
	k.within(critical, limit{low: 1, high: endless, unit: "s"})
	byPriority := k.get("shutdownGracePeriodByPodPriority").given()
	k.excludes(byPriority, first(whole, critical))
	if period := k.get("shutdownGracePeriod"); period != nil && critical.or(0) > period.or(0) {
		k.dies("it is longer than shutdownGracePeriod, of which it is a part", "shorten it, or lengthen that", critical, period)
	}
	if k.founds {
		k.checkOwnGrace()
	}
}

// checkOwnGrace is for the periods that we fill in. They give way to the section and the flags, but are there already when a patch is applied.
func (k kubelet) checkOwnGrace() {
	section := k.Config.Get(upstream.KubeletSection)
	if len(section.Get("shutdownGracePeriodByPodPriority").All()) > 0 {
		return
	}
	patched := func(s *setting) bool { return s != nil && !s.flag && !under(s.at, section) }
	ownWhole, ownCritical := render.ShutdownGrace(section.Get("shutdownGracePeriod").Text(), section.Get("shutdownGracePeriodCriticalPods").Text())
	whole, critical, byPriority := k.get("shutdownGracePeriod"), k.get("shutdownGracePeriodCriticalPods"), k.get("shutdownGracePeriodByPodPriority").given()
	on, by := k.gates.state(shutdownGate)
	switch {
	case whole != nil && critical != nil, !on && !patched(by), section.Get("featureGates", shutdownGate).Is(false):
	case !on || patched(byPriority):
		if whole == nil || ownCritical > 0 {
			k.dies("it does not go with the default grace periods", "set it in kubeletConfiguration, or set both periods to 0s", first(byPriority, by), nil)
		}
	case whole.or(ownWhole.Seconds()) < critical.or(ownCritical.Seconds()):
		k.dies(fmt.Sprintf("it does not go with the default grace periods of %s, and %s of that for critical pods", ownWhole, ownCritical), "set both", whole, critical)
	}
}

func (k kubelet) checkCgroups() {
	enforced := k.get("enforceNodeAllocatable")
	choices := []string{"pods", "none", "system-reserved", "kube-reserved"}
	if !k.OlderThan(32) {
		choices = append(choices, "system-reserved-compressible", "kube-reserved-compressible")
	}
	k.among(enforced, choices...)
	words := enforced.words()
	for _, word := range words {
		if owner, _, reserved := strings.Cut(word, "-reserved"); reserved && slices.Contains(choices, word) {
			k.needs(enforced, owner+"ReservedCgroup")
		}
	}
	if len(domain.Distinct(words)) < len(words) && !k.OlderThan(31) {
		k.dies("a value is there twice", "keep one", enforced)
	}
	for _, word := range words {
		if slices.Contains(words, word+"-compressible") {
			k.dies(k.Quote(word)+" is beside its compressible form", "keep one of the two", enforced)
		}
	}
	if slices.Contains(words, "none") && len(words) > 1 {
		k.dies("none is beside other values", "keep none alone, or remove it", enforced)
	}
	if len(words) == 0 && enforced != nil && !enforced.flag && k.founds && under(enforced.at, k.Config) {
		// kubeadm leaves an empty list out, and the default comes back.
		enforced = nil
	}
	if perQOS := k.get("cgroupsPerQOS"); perQOS.is(false) && (enforced == nil || len(words) > 0 && (words[0] != "none" || k.OlderThan(30))) {
		k.dies("without these cgroups nothing can be enforced", `add enforce-node-allocatable: "" to kubeletExtraArgs`, perQOS, enforced)
	}
	for _, item := range k.get("qosReserved").all() {
		if k.oneOf(item, item.name, []string{"memory"}); !strings.HasSuffix(item.text, "%") || !isThreshold(item.text, false) {
			k.dies(k.Quote(item.text)+" is not a share", "write it like 50%", item)
		}
	}
	k.needs(k.get("systemCgroups").given(), "cgroupRoot")
	for _, name := range []string{"systemReserved", "kubeReserved"} {
		for _, item := range k.get(name).all() {
			k.oneOf(item, item.name, []string{"cpu", "memory", "ephemeral-storage", "pid"})
			if amount, ok := quantity(item.text); !ok || amount.Sign() < 0 {
				k.dies(k.Quote(item.text)+" is not an amount to reserve", "write it like 200m, 256Mi or 1Gi", item)
			}
		}
	}
}

func quantity(text string) (amount resource.Quantity, ok bool) {
	if !reading.IsQuantity(text) {
		return amount, false
	}
	return resource.MustParse(text), true
}

func (k kubelet) checkPorts() {
	port, health, readOnly := k.field("port"), k.get("healthzPort"), k.get("readOnlyPort")
	k.listens(port.or(10250), port)
	k.listens(health.or(10248), health)
	k.listens(readOnly.or(0), readOnly)
	if port.or(10250) == readOnly.or(0) {
		k.dies("the kubelet's port and its readOnlyPort are the same", "give each its own", readOnly, port)
	} else if number := health.or(10248); number != 0 && (number == port.or(10250) || number == readOnly.or(0)) {
		k.warn(k.own(health, readOnly, port), "the kubelet's healthzPort is one of its other ports too", "give each its own")
	} else if health != nil && number != 10248 && (health.flag || k.OlderThan(31)) {
		k.warn(health, "kubeadm may look for the kubelet's health at port 10248, and give up", "remove it")
	}
}
