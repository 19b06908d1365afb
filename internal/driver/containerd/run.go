package containerd

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"kairos-kubeadm/utils/command"
)

// Find returns the runtime's name for an image, which may have gained a registry, or "" if it is not there.
func (r Runtime) Find(ctx context.Context, image string) (string, error) {
	tags, err := r.Images(ctx)
	for _, registry := range []string{"", "docker.io/", "docker.io/library/"} {
		if tags[registry+image] {
			return registry + image, nil
		}
	}
	return "", err
}

// Run runs a program of an image to its end, with no network, and with dir of the node at the same path.
func (r Runtime) Run(ctx context.Context, image, dir, program string, args ...string) error {
	run := []string{
		"--address", r.Socket, "--namespace", "k8s.io", "run", "--rm",
		"--mount", fmt.Sprintf("type=bind,src=%s,dst=%[1]s,options=rbind:rw", dir),
		image, "kairos-kubeadm-" + strings.ToLower(rand.Text()), program,
	}
	_, err := r.Machine.Programs.Run(ctx, command.Command{Name: "ctr", Args: append(run, args...), Timeout: time.Hour})
	return err
}
