package upstream

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
)

const (
	LabelKeyFix   = "write an optional DNS prefix and /, then up to 63 letters, digits, - _ or ."
	LabelValueFix = "write up to 63 letters, digits, - _ or ., starting and ending with a letter or digit"
)

func (l *Checker) checkKubelet() {
	kubelet := l.Config.Get(KubeletSection)
	if e := kubelet.Get("rotateCertificates"); e.Is(false) && l.Role != domain.RoleWorker {
		l.Warn(e, "kubeadm turns certificate rotation back on", "remove the key")
	}
	for _, e := range kubelet.Get("clusterDNS").All() {
		l.checkAddress(e)
	}
	for _, name := range []string{"port", "readOnlyPort", "healthzPort"} {
		l.checkPort(kubelet.Get(name))
	}
	dnsDomain := cmp.Or(l.Config.Get(ClusterSection, "networking", "dnsDomain").Text(), domain.DefaultDNSDomain)
	if e := kubelet.Get("clusterDomain"); l.Role == domain.RoleInit && e.Text() != "" && e.Text() != dnsDomain {
		l.Warn(e, "it differs from the cluster's dnsDomain "+l.Quote(dnsDomain), "remove it, and it follows networking.dnsDomain")
	}
	whole, critical := kubelet.Get("shutdownGracePeriod"), kubelet.Get("shutdownGracePeriodCriticalPods")
	if whole.Text() != "" && critical.Text() != "" && durationOf(critical) > durationOf(whole) {
		l.Refuse(critical, "it is longer than shutdownGracePeriod, of which it is a part", "shorten it, or lengthen shutdownGracePeriod")
	}
	for _, name := range []string{"systemReserved", "kubeReserved", "evictionHard", "evictionSoft", "evictionMinimumReclaim"} {
		for _, e := range kubelet.Get(name).All() {
			l.checkAmount(e, e.Text(), strings.HasPrefix(name, "eviction"))
		}
	}
	if e := kubelet.Get("maxPods"); integerOf(e) < 0 {
		l.Refuse(e, "the number is negative", "write how many pods a node may run")
	}
}

// checkKubeletArgs cleans the values, and refuses those whose form the kubelet cannot read.
func (l *Checker) checkKubeletArgs(args *reading.Entry) {
	for _, arg := range args.All() {
		if arg.Refused {
			continue
		}
		items := strings.Split(arg.Text(), ",")
		for i, item := range items {
			items[i] = reading.Trim(item)
		}
		arg.Value = strings.Join(items, ",")

		switch name := strings.ReplaceAll(arg.Name, "_", "-"); {
		case name == "node-labels":
			l.checkLabels(arg, items)
		case name == "node-ip":
			l.checkNodeIP(arg, items)
		case name == "register-with-taints":
			l.checkTaints(arg, items)
		case strings.ContainsFunc(arg.Text(), unicode.IsSpace):
			l.Refuse(arg, "the value has a space, where the kubelet's command line would be split", "remove the space, or set this in "+KubeletSection)
		case name == "system-reserved" || name == "kube-reserved":
			l.checkAmounts(arg, items, "=")
		case name == "eviction-hard" || name == "eviction-soft":
			l.checkAmounts(arg, items, "<")
		}
	}
}

func (l *Checker) checkLabels(arg *reading.Entry, labels []string) {
	for _, label := range labels {
		key, value, hasValue := strings.Cut(label, "=")
		switch {
		case label == "":
		case !hasValue:
			l.Refuse(arg, "the label "+l.Quote(label)+" has no =", "write key=value, with commas between labels")
		case len(validation.IsQualifiedName(key)) > 0:
			l.Refuse(arg, l.Quote(key)+" is not a label key", LabelKeyFix)
		case len(validation.IsValidLabelValue(value)) > 0:
			l.Refuse(arg, l.Quote(value)+" is not a label value", LabelValueFix)
		case IsReservedLabel(key) && !kubeletapis.IsKubeletLabel(key):
			l.Refuse(arg, "a kubelet may not give its own node the label "+l.Quote(key)+", and would not start",
				"use a prefix of your own or node.kubernetes.io/, or set it with kubectl label")
		}
	}
}

// checkAmounts checks items such as cpu=200m, or thresholds such as nodefs.available<10%.
func (l *Checker) checkAmounts(arg *reading.Entry, items []string, separator string) {
	for _, item := range items {
		if _, amount, found := strings.Cut(item, separator); found {
			l.checkAmount(arg, amount, separator == "<")
		} else if item != "" {
			l.Refuse(arg, l.Quote(item)+" has no "+separator, "write name"+separator+"amount, with commas between them")
		}
	}
}

func (l *Checker) checkAmount(e *reading.Entry, amount string, mayBePercentage bool) {
	percentage, isPercentage := strings.CutSuffix(amount, "%")
	_, isNumber := reading.ParseNumber(percentage)
	if !e.Refused && !reading.IsQuantity(amount) && (!mayBePercentage || !isPercentage || !isNumber) {
		l.Refuse(e, "the kubelet cannot read the amount "+l.Quote(amount)+", and would not start", "write it like 200m, 256Mi or 1Gi")
	}
}

func IsReservedLabel(key string) bool {
	prefix, _, found := strings.Cut(key, "/")
	return found && (strings.HasSuffix("."+prefix, ".kubernetes.io") || strings.HasSuffix("."+prefix, ".k8s.io"))
}

func (l *Checker) checkNodeIP(arg *reading.Entry, items []string) {
	if arg.Text() == "" {
		return
	}
	families := map[bool]bool{}
	for _, item := range items {
		address, err := netip.ParseAddr(item)
		if err != nil || families[address.Is4()] {
			l.Refuse(arg, l.Quote(arg.Text())+" cannot be the node's address", "write one IP address, or one of each family with a comma between")
			return
		}
		families[address.Is4()] = true
	}
}

func (l *Checker) checkTaints(arg *reading.Entry, taints []string) {
	for _, taint := range taints {
		rest, effect, hasEffect := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(rest, "=")
		if taint != "" && (hasEffect && !slices.Contains(strings.Fields(taintEffects), effect) ||
			len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0) {
			l.Refuse(arg, l.Quote(taint)+" is not a taint", "write key=value:NoSchedule, or use nodeRegistration.taints")
		}
	}
}
