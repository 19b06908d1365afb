package kairos

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/joho/godotenv"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

const (
	// AgentProgram is found on the path.
	AgentProgram = "kairos-agent"
	// PassiveImage is the one that GRUB's entry "fallback" boots.
	PassiveImage = "/run/initramfs/cos-state/cOS/passive.img"

	installLimit = time.Hour
)

// Boot is what a machine has booted.
type Boot struct {
	// Version is the image's KAIROS_VERSION, or "".
	Version string
	// Passive says that it is the fallback image, and Trusted that the machine uses trusted boot.
	Passive, Trusted bool
	// Unread says that none of this is certain.
	Unread bool
}

// Booted reads only files.
func Booted(disk machine.Disk) Boot {
	release, err := disk.ReadOptional(paths.KairosRelease)
	passive, trusted := disk.Exists("/run/cos/passive_mode"), disk.Exists("/run/cos/uki_boot_mode")
	return Boot{
		Version: VersionIn(release), Passive: passive == machine.Yes, Trusted: trusted == machine.Yes,
		Unread: err != nil || passive == machine.Unknown || trusted == machine.Unknown,
	}
}

// VersionIn is the KAIROS_VERSION of an image's release file, or "".
func VersionIn(release []byte) string {
	values, _ := godotenv.Parse(bytes.NewReader(release))
	return values["KAIROS_VERSION"]
}

// Agent is kairos-agent, on a machine that boots with GRUB.
type Agent struct{ Programs machine.Programs }

// Install makes the image in an archive the active one. After a boot from the active image, that becomes the passive one,
// so a second Install in the same boot would lose it. After a boot from the passive image, that stays.
func (a Agent) Install(ctx context.Context, archive string) error {
	return a.run(ctx, "upgrade", "--source", "ocifile:"+archive)
}

// InstallPassive is Install of a copy of the passive image.
func (a Agent) InstallPassive(ctx context.Context) error {
	return a.run(ctx, "upgrade", "--source", "file:"+PassiveImage)
}

// SelectFallback has the next boot, and only that, be from the passive image. It may have no effect where /oem is encrypted.
func (a Agent) SelectFallback(ctx context.Context) error {
	return a.run(ctx, "bootentry", "--select", "fallback")
}

func (a Agent) run(ctx context.Context, args ...string) error {
	out, err := a.Programs.Run(ctx, command.Command{Name: AgentProgram, Args: args, Timeout: installLimit})
	if failed, ok := errors.AsType[*command.Error](err); ok {
		// The agent says why at the end of its standard output.
		failed.Stderr += out
	}
	return err
}
