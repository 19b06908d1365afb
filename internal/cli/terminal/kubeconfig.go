package terminal

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"kairos-kubeadm/internal/driver/kube"
)

// KubeContext is one context of a kubeconfig, ready for use.
type KubeContext struct {
	Name   string
	Config *rest.Config
	Client *kube.Client
}

// OpenContext takes an empty file or name as kubectl does. The result has its name even on an error.
func OpenContext(file, name string) (opened KubeContext, err error) {
	opened.Name = name
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = file, nil
	loaded, err := rules.Load()
	if err != nil {
		return opened, err
	}
	if name == "" {
		opened.Name = loaded.CurrentContext
	}
	if opened.Name == "" {
		return opened, errors.New("the kubeconfig is missing or has no current context")
	} else if loaded.Contexts[opened.Name] == nil {
		return opened, fmt.Errorf("the kubeconfig has no context %q; see `kubectl config get-contexts`", opened.Name)
	}
	if opened.Config, err = clientcmd.NewNonInteractiveClientConfig(*loaded, opened.Name, &clientcmd.ConfigOverrides{}, rules).ClientConfig(); err != nil {
		return opened, err
	}
	opened.Client, err = kube.AsKubectl(opened.Config)
	return opened, err
}
