package bundle

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/driver/kube"
)

const (
	// The bounds keep a bundle small enough for a ship's link.
	mostObjects = 2000
	dnsLogLines = 2000
	// apiPatience is for all requests together, since the API may be what is down.
	apiPatience = 30 * time.Second
)

// addObjects describes pods and events, and copies no pod's spec, whose commands and variables may hold secrets that the node cannot know.
func (n Node) addObjects(ctx context.Context, a *archive) {
	if n.API == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, apiPatience)
	defer cancel()
	query := url.Values{"limit": {strconv.Itoa(mostObjects)}}
	if !n.Facts.IsControlPlane() {
		query.Set("fieldSelector", "spec.nodeName="+n.Facts.Name())
	}
	pods, err := kube.Get[corev1.PodList](ctx, n.API, "/api/v1/pods?"+query.Encode())
	if err != nil {
		a.lacks("pods.txt and events.txt", err)
		return
	}
	a.addText("pods.txt", podTable(pods.Items))
	if !n.Facts.IsControlPlane() {
		return
	}
	if events, err := kube.Get[corev1.EventList](ctx, n.API, "/api/v1/events?"+query.Encode()); err != nil {
		a.lacks("events.txt", err)
	} else {
		a.addText("events.txt", eventLines(events.Items))
	}
	for _, pod := range pods.Items {
		if pod.Namespace != metav1.NamespaceSystem || pod.Labels["k8s-app"] != "kube-dns" || pod.Spec.NodeName == n.Facts.Name() {
			continue
		}
		name := "pods/" + pod.Name + "/from-" + pod.Spec.NodeName + ".log"
		if log, err := n.API.PodLog(ctx, pod, dnsLogLines); err != nil {
			a.lacks(name, err)
		} else {
			a.addText(name, strings.Join(log, "\n")+"\n")
		}
	}
}

func podTable(pods []corev1.Pod) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAMESPACE\tNAME\tNODE\tADDRESS\tPHASE\tREADY\tRESTARTS\tTROUBLE")
	for _, pod := range pods {
		var restarts int32
		for _, container := range pod.Status.ContainerStatuses {
			restarts += container.RestartCount
		}
		trouble, _ := kube.TroubleOf([]corev1.Pod{pod})
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%t\t%d\t%s\n", pod.Namespace, pod.Name, cmp.Or(pod.Spec.NodeName, "-"), cmp.Or(pod.Status.PodIP, "-"),
			pod.Status.Phase, kube.Ready(pod), restarts, cmp.Or(trouble.Text, "-"))
	}
	_ = table.Flush() // A Builder takes everything.
	return text.String()
}

func eventLines(events []corev1.Event) string {
	lines := make([]string, len(events))
	for i, e := range events {
		last, about := cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time), e.InvolvedObject
		lines[i] = fmt.Sprintf("%s %s %s %s x%d %s: %s\n", last.UTC().Format(time.RFC3339), e.Type, about.Kind, path.Join(about.Namespace, about.Name), max(1, e.Count), e.Reason, e.Message)
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
