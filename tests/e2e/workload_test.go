//go:build e2e

package e2e

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/tests/lab/image"
)

const workloadManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {kubernetes.io/hostname: %[2]s}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: %[3]s
          args: [sh, -c, "echo %[1]s >/index.html; exec busybox httpd -f -p 80 -h /"]
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 2, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80}]}
`

// workload is a web server on a chosen node that answers with its name, behind a Service of that name.
type workload struct {
	name  string
	admin *node
}

func (n *node) deploy(name string, on *node) workload {
	n.c.t.Helper()
	n.apply(fmt.Sprintf(workloadManifest, name, on.Name, image.Workload))
	return workload{name: name, admin: n}
}

// pod waits until the workload has a running pod and returns its name.
func (w workload) pod() string {
	c := w.admin.c
	c.t.Helper()
	var name string
	c.wait("a pod of "+w.name+" is ready", short, func() error {
		for _, pod := range get[corev1.PodList](w.admin, "/api/v1/namespaces/default/pods?labelSelector=app%3D"+w.name).Items {
			if statuses := pod.Status.ContainerStatuses; pod.DeletionTimestamp == nil && len(statuses) == 1 && statuses[0].Ready {
				name = pod.Name
				return nil
			}
		}
		return fmt.Errorf("%s has no ready pod", w.name)
	})
	return name
}

// checkReaches fails unless w's pod resolves the other's Service and gets its page.
func (w workload) checkReaches(other workload) {
	w.admin.c.t.Helper()
	w.admin.c.wait(fmt.Sprintf("%s reaches the Service %s by name", w.name, other.name), short, w.admin.succeeds(fmt.Sprintf(
		"kubectl exec deploy/%s -- busybox timeout 5 busybox wget -qO- http://%[2]s.default.svc.cluster.local | grep -x %[2]s", w.name, other.name)))
}
