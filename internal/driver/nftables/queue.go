package nftables

import (
	"context"
	"errors"
	"strings"

	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

// CannotQueue reports whether the kernel is known to refuse a rule that hands packets to a program. It changes nothing.
func CannotQueue(ctx context.Context, m machine.Machine) bool {
	_, err := m.Run(ctx, "nft", "--check", "table "+Table+"_probe { chain probe { queue num 0; }; }")
	failure, ran := errors.AsType[*command.Error](err)
	return ran && strings.Contains(failure.Stderr, "No such file or directory")
}
