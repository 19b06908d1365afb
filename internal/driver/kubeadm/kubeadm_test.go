package kubeadm

import (
	"errors"
	"testing"

	"kairos-kubeadm/utils/command"
)

func TestErrorsAreCutDownToTheirCause(t *testing.T) {
	const trace = "To see the stack trace of this error execute with --v=5 or higher\n"
	for stderr, want := range map[string]string{
		"W0102 a warning\nerror execution phase wait-control-plane: timed out\n" + trace: "kubeadm: error execution phase wait-control-plane: timed out",
		"error: bad flag\n" + trace: "kubeadm: bad flag",
		"\t[WARNING Swap]: on\n\t[ERROR Port-6443]: in use\n[preflight] If you know what you are doing, ignore it\n": "kubeadm: [ERROR Port-6443]: in use",
		"panic: oh\n": "kubeadm init: exit status 1: panic: oh",
	} {
		if got := explain(&command.Error{Command: "kubeadm init", Cause: errors.New("exit status 1"), Stderr: stderr}); got.Error() != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
