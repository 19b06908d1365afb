package kube

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTroubleOf(t *testing.T) {
	const crashed = `"restartCount": 3, "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}}`
	for container, want := range map[string]Trouble{
		`"state": {"waiting": {"reason": "ContainerCreating"}}`:                                                 {Text: "is not ready"},
		`"state": {"waiting": {"reason": "ErrImagePull"}}`:                                                      {"cannot get the image web:1", true},
		`"state": {"waiting": {"reason": "ImagePullBackOff"}}`:                                                  {"cannot get the image web:1", true},
		`"state": {"waiting": {"reason": "CrashLoopBackOff"}}, ` + crashed:                                      {"has a container, web, that keeps exiting", true},
		`"state": {"running": {}}, ` + crashed:                                                                  {"has a container, web, that keeps exiting", true},
		`"restartCount": 3, "lastState": {"terminated": {"exitCode": 255, "reason": "Unknown"}}`:                {Text: "is not ready"},
		`"restartCount": 3, "lastState": {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}`: {Text: "is not ready"},
	} {
		var pod corev1.Pod
		if err := json.Unmarshal([]byte(`{"spec": {"nodeName": "a"}, "status": {"containerStatuses": [{"name": "web", "image": "web:1", `+container+`}]}}`), &pod); err != nil {
			t.Fatal(err)
		}
		ended := corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}}
		if got, _ := TroubleOf([]corev1.Pod{ended, pod}); got != want {
			t.Errorf("%s: got %+v", container, got)
		}
	}
}
