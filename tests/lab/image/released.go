package image

import (
	"context"
	"os"
	"path/filepath"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

// Released builds the last release's binary from git's history, and returns its path.
func Released(ctx context.Context) (string, error) {
	checkout, err := Checkout(ctx)
	if err != nil {
		return "", err
	}
	// The script names the commit.
	script := filepath.Join(checkout, "scripts/released.sh")
	digest, err := cache.Digest(script)
	if err != nil {
		return "", err
	}
	dir, err := cache.Dir(ctx, cache.Key("released", digest), func(dir string) error {
		source := filepath.Join(dir, "source")
		defer os.RemoveAll(source)
		if err := command.Run(ctx, script, source); err != nil {
			return err
		}
		return command.Run(ctx, "env", "VERSION=released", filepath.Join(source, "scripts/build.sh"), filepath.Join(dir, "provider"))
	})
	return filepath.Join(dir, "provider"), err
}
