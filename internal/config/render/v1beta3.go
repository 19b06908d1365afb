package render

import (
	"errors"
	"fmt"
	"strings"

	"kairos-kubeadm/domain"
)

// toV1Beta3 moves what v1beta3 keeps elsewhere or in another form. Package
// config has already refused the fields that v1beta3 cannot hold.
func (d Documents) toV1Beta3() error {
	if timeout := d.Init.Get("timeouts", "controlPlaneComponentHealthCheck"); timeout != nil {
		d.Cluster.Set(timeout, "apiServer", "timeoutForControlPlane")
	}
	if timeout := d.Join.Get("timeouts", "discovery"); timeout != nil {
		d.Join.Set(timeout, "discovery", "timeout")
	}
	d.Init.Delete("timeouts")
	d.Join.Delete("timeouts")
	return errors.Join(
		argsToMap(d.Init, "nodeRegistration", "kubeletExtraArgs"),
		argsToMap(d.Join, "nodeRegistration", "kubeletExtraArgs"),
		argsToMap(d.Cluster, "apiServer", "extraArgs"),
		argsToMap(d.Cluster, "controllerManager", "extraArgs"),
		argsToMap(d.Cluster, "scheduler", "extraArgs"),
		argsToMap(d.Cluster, "etcd", "local", "extraArgs"),
	)
}

func argsToMap(d domain.Document, path ...string) error {
	list, ok := d.Get(path...).([]any)
	if !ok {
		return nil
	}
	args := make(map[string]any, len(list))
	for _, item := range list {
		arg, _ := item.(map[string]any)
		name := domain.Document(arg).Text("name")
		if _, repeated := args[name]; repeated {
			return fmt.Errorf("%s: v1beta3 holds only one value for %q", strings.Join(path, "."), name)
		}
		args[name] = domain.Document(arg).Text("value")
	}
	d.Set(args, path...)
	return nil
}
