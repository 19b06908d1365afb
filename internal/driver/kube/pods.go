package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// DNSPods selects those of the cluster's DNS, in kube-system.
const DNSPods = "k8s-app=kube-dns"

// Pods lists those of a namespace that match a selector of labels, and are not being deleted.
func (c *Client) Pods(ctx context.Context, namespace, selector string) ([]corev1.Pod, error) {
	list, err := Get[corev1.PodList](ctx, c, "/api/v1/namespaces/"+url.PathEscape(namespace)+"/pods?labelSelector="+url.QueryEscape(selector))
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }), err
}

func (c *Client) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := Get[corev1.PodList](ctx, c, "/api/v1/pods?fieldSelector="+url.QueryEscape("spec.nodeName="+node))
	return list.Items, err
}

// belongsToNode reports whether a pod is static, or a DaemonSet's.
func belongsToNode(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

// PodLog has the last lines of the latest run of a pod's first container.
func (c *Client) PodLog(ctx context.Context, pod corev1.Pod, lines int) ([]string, error) {
	query := url.Values{"tailLines": {strconv.Itoa(lines)}, "limitBytes": {strconv.Itoa(1 << 20)}}
	for _, container := range pod.Spec.Containers[:min(1, len(pod.Spec.Containers))] {
		query.Set("container", container.Name)
	}
	log, err := c.send(ctx, http.MethodGet, "/api/v1/namespaces/"+pod.Namespace+"/pods/"+pod.Name+"/log?"+query.Encode(), nil)
	return strings.Split(strings.TrimRight(string(log), "\n"), "\n"), err
}

// Ready reports whether a pod serves.
func Ready(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// Trouble is why a pod does not serve.
type Trouble struct {
	// Text goes on from "a pod". It stays the same while the kubelet tries again, and for the pod's successor.
	Text string
	// Broken says that the pod has been tried and has failed, rather than that it waits for something.
	Broken bool
}

// Two of its texts.
const (
	OutOfMemory = "keeps running out of memory"
	NotServing  = "is not ready"
)

// TroubleOf is that of the pod among these which is worst off, with that pod. It is zero if all serve.
func TroubleOf(pods []corev1.Pod) (worst Trouble, of corev1.Pod) {
	for _, pod := range pods {
		if trouble := troubleOf(pod); trouble.Text != "" && (worst.Text == "" || trouble.Broken && !worst.Broken) {
			worst, of = trouble, pod
		}
	}
	return worst, of
}

func troubleOf(pod corev1.Pod) Trouble {
	// A pod that a shutdown has ended stays for a while beside its successor.
	if Ready(pod) || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return Trouble{}
	}
	if pod.Spec.NodeName == "" {
		return Trouble{Text: "finds no node to run on"}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := ptr.Deref(container.State.Waiting, corev1.ContainerStateWaiting{})
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return Trouble{fmt.Sprintf("cannot get the image %.300s", container.Image), true}
		case "CreateContainerConfigError":
			return Trouble{Text: fmt.Sprintf("cannot start: %.300s", waiting.Message)}
		}
		// Between two crashes it runs for a moment. A power cut or a cleared runtime ends a container too, for an unknown reason.
		last := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		if !container.Ready && container.RestartCount > 0 && last != nil && last.ExitCode != 0 && last.Reason != "Unknown" && last.Reason != "ContainerStatusUnknown" {
			if last.Reason == "OOMKilled" {
				return Trouble{OutOfMemory, true}
			}
			return Trouble{fmt.Sprintf("has a container, %.63s, that keeps exiting", container.Name), true}
		}
	}
	return Trouble{Text: NotServing}
}
