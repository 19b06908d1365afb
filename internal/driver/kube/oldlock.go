package kube

import (
	"context"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// provider-kubeadm's control planes upgrade under this ConfigMap, which names a hostname and never expires.
const (
	oldLockName    = "upgrade-lock"
	managedByLabel = "app.kubernetes.io/managed-by"
)

// HeldError says that another node has that lock.
type HeldError struct{ Holder string }

func (e *HeldError) Error() string { return e.Holder + " holds the lock" }

// OldLockHolder is the hostname in provider-kubeadm's lock, or "".
func (c *Client) OldLockHolder(ctx context.Context) (string, error) {
	lock, err := c.configMap(ctx, oldLockName)
	return strings.TrimSpace(lock.Data["node"]), ignore(err, http.StatusNotFound)
}

// TakeOldLock keeps provider-kubeadm's nodes waiting while this one upgrades,
// or returns a HeldError if one of them is upgrading. The caller holds the Lease.
func (c *Client) TakeOldLock(ctx context.Context, hostname string) error {
	lock, err := c.configMap(ctx, oldLockName)
	if err == nil {
		holder := strings.TrimSpace(lock.Data["node"])
		// One that we made went with the Lease, and one whose Node is gone has no holder.
		if !strings.EqualFold(holder, hostname) && lock.Labels[managedByLabel] != ourName {
			if _, err := c.Node(ctx, strings.ToLower(holder)); !Is(err, http.StatusNotFound) {
				return &HeldError{holder}
			}
		}
		lock.Labels, lock.Data = map[string]string{managedByLabel: ourName}, map[string]string{"node": hostname}
		_, err = write(ctx, c, http.MethodPut, configMaps+"/"+oldLockName, lock)
	} else if Is(err, http.StatusNotFound) {
		_, err = write(ctx, c, http.MethodPost, configMaps, corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: oldLockName, Labels: map[string]string{managedByLabel: ourName}},
			Data:       map[string]string{"node": hostname},
		})
	}
	if Is(err, http.StatusConflict) {
		return &HeldError{"another node"}
	}
	return err
}

// ReleaseOldLock removes the lock if it names hostname.
func (c *Client) ReleaseOldLock(ctx context.Context, hostname string) error {
	holder, err := c.OldLockHolder(ctx)
	if err != nil || !strings.EqualFold(holder, hostname) {
		return err
	}
	return c.delete(ctx, configMaps+"/"+oldLockName)
}
