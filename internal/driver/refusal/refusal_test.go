package refusal

import (
	"errors"
	"strings"
	"testing"

	"kairos-kubeadm/utils/command"
)

func TestOnlyARefusalOfSettingsCounts(t *testing.T) {
	for said, want := range map[string]string{
		"Error: unknown flag: --cloud-provider\nUsage: and so on":                                   "unknown flag: --cloud-provider",
		"flag provided but not defined: -experimental-x\nUsage:" + strings.Repeat("\n etcd", 99):    "flag provided but not defined: -experimental-x",
		`"command failed" err="unrecognized feature gate: Gone"`:                                    `unrecognized feature gate: Gone"`,
		`Error: invalid argument "x" for "--v" flag: strconv.ParseInt`:                              `invalid argument "x" for "--v" flag: strconv.ParseInt`,
		"failed to set feature gates: A is enabled, but depends on features that are disabled: [B]": "A is enabled, but depends on features that are disabled: [B]",
		"listen tcp 0.0.0.0:6443: bind: address already in use":                                     "",
		"write /var/lib/etcd/member/wal/0.tmp: invalid argument":                                    "",
		"context deadline exceeded":                                                                 "",
	} {
		for _, err := range []error{errors.New(said), &command.Error{Command: "ctr run", Stderr: said}} {
			if got := In(err); got != want {
				t.Errorf("in %q: got %q, want %q", said, got, want)
			}
		}
	}
}
