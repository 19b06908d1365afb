package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/render"
)

const (
	labelKeyFix   = "write an optional DNS prefix and /, then up to 63 letters, digits, - _ or ."
	labelValueFix = "write up to 63 letters, digits, - _ or ., starting and ending with a letter or digit"
)

func (l *loader) checkKubelet() {
	kubelet := l.config.get(kubeletSection)
	if e := kubelet.get("rotateCertificates"); e.is(false) && l.role != domain.RoleWorker {
		l.warn(e, "kubeadm turns certificate rotation back on", "remove the key")
	}
	for _, e := range kubelet.get("clusterDNS").all() {
		l.checkAddress(e)
	}
	for _, name := range []string{"port", "readOnlyPort", "healthzPort"} {
		l.checkPort(kubelet.get(name))
	}
	dnsDomain := cmp.Or(l.config.get(clusterSection, "networking", "dnsDomain").text(), domain.DefaultDNSDomain)
	if e := kubelet.get("clusterDomain"); l.role == domain.RoleInit && e.text() != "" && e.text() != dnsDomain {
		l.warn(e, "it differs from the cluster's dnsDomain "+l.quote(dnsDomain), "remove it, and it follows networking.dnsDomain")
	}
	whole, critical := kubelet.get("shutdownGracePeriod"), kubelet.get("shutdownGracePeriodCriticalPods")
	if whole.text() != "" && critical.text() != "" && durationOf(critical) > durationOf(whole) {
		l.refuse(critical, "it is longer than shutdownGracePeriod, of which it is a part", "shorten it, or lengthen shutdownGracePeriod")
	}
	for _, name := range []string{"systemReserved", "kubeReserved", "evictionHard", "evictionSoft", "evictionMinimumReclaim"} {
		for _, e := range kubelet.get(name).all() {
			l.checkAmount(e, e.text(), strings.HasPrefix(name, "eviction"))
		}
	}
	if e := kubelet.get("maxPods"); integerOf(e) < 0 {
		l.refuse(e, "the number is negative", "write how many pods a node may run")
	}
}

// checkKubeletArgs refuses the flags with which the kubelet would exit at once.
func (l *loader) checkKubeletArgs(args *entry) {
	removed := render.RemovedKubeletFlags(l.Version)
	for _, arg := range args.all() {
		if arg.refused {
			continue
		}
		items := strings.Split(arg.text(), ",")
		for i, item := range items {
			items[i] = trim(item)
		}
		arg.value = strings.Join(items, ",")

		switch name := strings.ReplaceAll(arg.name, "_", "-"); {
		case slices.Contains(removed, name):
			l.refuse(arg, fmt.Sprintf("the kubelet of Kubernetes %s no longer has this flag, and would not start", l.Version), "remove it")
		case name == "node-labels":
			l.checkLabels(arg, items)
		case name == "node-ip":
			l.checkNodeIP(arg, items)
		case name == "register-with-taints":
			l.checkTaints(arg, items)
		case strings.ContainsFunc(arg.text(), unicode.IsSpace):
			l.refuse(arg, "the value has a space, where the kubelet's command line would be split", "remove the space, or set this in "+kubeletSection)
		case name == "system-reserved" || name == "kube-reserved":
			l.checkAmounts(arg, items, "=")
		case name == "eviction-hard" || name == "eviction-soft":
			l.checkAmounts(arg, items, "<")
		default:
			l.checkKubeletFlag(arg, name)
		}
	}
}

func (l *loader) checkLabels(arg *entry, labels []string) {
	for _, label := range labels {
		key, value, hasValue := strings.Cut(label, "=")
		switch {
		case label == "":
		case !hasValue:
			l.refuse(arg, "the label "+l.quote(label)+" has no =", "write key=value, with commas between labels")
		case len(validation.IsQualifiedName(key)) > 0:
			l.refuse(arg, l.quote(key)+" is not a label key", labelKeyFix)
		case len(validation.IsValidLabelValue(value)) > 0:
			l.refuse(arg, l.quote(value)+" is not a label value", labelValueFix)
		case isReservedLabel(key) && !kubeletapis.IsKubeletLabel(key):
			l.refuse(arg, "a kubelet may not give its own node the label "+l.quote(key)+", and would not start",
				"use a prefix of your own or node.kubernetes.io/, or set it with kubectl label")
		}
	}
}

// checkAmounts checks items such as cpu=200m, or thresholds such as nodefs.available<10%.
func (l *loader) checkAmounts(arg *entry, items []string, separator string) {
	for _, item := range items {
		if _, amount, found := strings.Cut(item, separator); found {
			l.checkAmount(arg, amount, separator == "<")
		} else if item != "" {
			l.refuse(arg, l.quote(item)+" has no "+separator, "write name"+separator+"amount, with commas between them")
		}
	}
}

func (l *loader) checkAmount(e *entry, amount string, mayBePercentage bool) {
	percentage, isPercentage := strings.CutSuffix(amount, "%")
	_, isNumber := parseNumber(percentage)
	if !e.refused && !isQuantity(amount) && (!mayBePercentage || !isPercentage || !isNumber) {
		l.refuse(e, "the kubelet cannot read the amount "+l.quote(amount)+", and would not start", "write it like 200m, 256Mi or 1Gi")
	}
}

func isReservedLabel(key string) bool {
	prefix, _, found := strings.Cut(key, "/")
	return found && (strings.HasSuffix("."+prefix, ".kubernetes.io") || strings.HasSuffix("."+prefix, ".k8s.io"))
}

func (l *loader) checkNodeIP(arg *entry, items []string) {
	if arg.text() == "" {
		return
	}
	families := map[bool]bool{}
	for _, item := range items {
		address, err := netip.ParseAddr(item)
		if err != nil || families[address.Is4()] {
			l.refuse(arg, l.quote(arg.text())+" cannot be the node's address", "write one IP address, or one of each family with a comma between")
			return
		}
		families[address.Is4()] = true
	}
}

func (l *loader) checkTaints(arg *entry, taints []string) {
	for _, taint := range taints {
		rest, effect, hasEffect := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(rest, "=")
		if taint != "" && (hasEffect && !slices.Contains(strings.Fields(taintEffects), effect) ||
			len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0) {
			l.refuse(arg, l.quote(taint)+" is not a taint", "write key=value:NoSchedule, or use nodeRegistration.taints")
		}
	}
}
