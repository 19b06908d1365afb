// Package slots is what the lab's GRUB, outside a node, and its kairos-agent, inside, agree on.
package slots

// State is where a node has its state partition.
const State = "/run/initramfs/cos-state"

// The images on the state partition. Each holds only a description, from which the lab knows the layers to boot.
const (
	Active     = "cOS/active.img"
	Passive    = "cOS/passive.img"
	Transition = "cOS/transition.img"
)

// Description is where an OS image's archive has that description.
const Description = "usr/share/lab/description"

// GrubEnv holds Fallback while the next boot is to be from Passive.
const (
	GrubEnv  = "/oem/grubenv"
	Fallback = "next_entry=fallback\n"
)

// Hold is a file that a scenario can make in a node. While it is there, an upgrade stops before its last rename,
// when a machine that has booted from Active has none.
const Hold = "/run/lab/hold-upgrade"
