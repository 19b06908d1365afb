package kube

import (
	"errors"
	"testing"

	"kairos-kubeadm/tests/fakeapi"
)

func TestOldLock(t *testing.T) {
	for _, tt := range []struct{ name, lock, heldBy string }{
		{"free", "", ""},
		{"an old node is upgrading", `{"data":{"node":"Old\n"}}`, "Old"},
		{"this node took it under the old provider", `{"data":{"node":"A\n"}}`, ""},
		{"its holder has left the cluster", `{"data":{"node":"gone"}}`, ""},
		{"one of ours died with it", `{"metadata":{"labels":{"app.kubernetes.io/managed-by":"kairos-kubeadm"}},"data":{"node":"old"}}`, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			server, c := newAPIServer()
			fakeapi.Put(server, nodes+"/old", `{}`)
			fakeapi.Put(server, nodes+"/a", `{}`)
			if tt.lock != "" {
				fakeapi.Put(server, configMaps+"/upgrade-lock", tt.lock)
			}
			err := c.TakeOldLock(t.Context(), "a")
			if holder, _ := c.OldLockHolder(t.Context()); holderIn(err) != tt.heldBy || (holder == "a") != (tt.heldBy == "") {
				t.Errorf("got %v, and the lock names %q", err, holder)
			}
			err = c.ReleaseOldLock(t.Context(), "a")
			if holder, _ := c.OldLockHolder(t.Context()); err != nil || holder != tt.heldBy {
				t.Errorf("after the release the lock names %q (%v)", holder, err)
			}
		})
	}
}

func holderIn(err error) string {
	if held, ok := errors.AsType[*HeldError](err); ok {
		return held.Holder
	}
	return ""
}
