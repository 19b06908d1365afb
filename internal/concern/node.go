package concern

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/beacon"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/internal/store"
)

// Node is this machine during one pass. Decide reads only its Facts.
type Node struct {
	machine.Machine
	Facts
	Log logrus.FieldLogger
	// Progress says how far an action has come.
	Progress func(message string)
	Desk     *engine.Desk

	memory *Memory
	// client is the one that Observe shares.
	client *kube.Client
	// heard is AskAround's answer, once it has asked.
	asked bool
	heard []beacon.Word
}

// Facts are those that many rooms need. Errors are kept as text, empty for none.
type Facts struct {
	// Desired is the node's file, as it was handed over at ConfigRead.
	Desired    domain.Desired `json:"-"`
	ConfigRead time.Time
	// Config is the cloud-config to act on: the file, or else the last good one. With neither it has no role.
	Config domain.ClusterContext `json:"-"`
	// LaunchConfig, if set, is the Config that was chosen without the cluster's facts.
	LaunchConfig *domain.ClusterContext `json:"-"`
	// FromFile is false on the last good config, which may be older than what this node has already published.
	FromFile bool
	// Problem is why the file cannot be used, or nil.
	Problem *api.Decision

	// Version is that of the image's kubeadm.
	Version      domain.Version
	VersionError string
	State        state.Node
	StateError   string
	// StateDamaged says that the file is there, and is no state of any release.
	StateDamaged bool
	Repairs      state.Repairs
	// Held says that the node was reset during this boot.
	Held     bool
	Hostname string
	Now      time.Time
	// Uptime is zero if it is not known.
	Uptime time.Duration
	// NoMemoryCgroup says that the kernel is known to lack that controller.
	NoMemoryCgroup bool
	// CgroupV1 says that the machine is known not to use cgroup v2.
	CgroupV1 bool
	Found    Found
	Address  Address
	// Cluster is set for a member.
	Cluster Cluster
	// Reported are the conditions in the node's latest status.
	Reported api.Conditions `json:"-"`

	// Their rooms fill these in as they observe.

	Kubelet Unit
	// Images are the runtime's, or nil if it does not answer.
	Images map[string]bool `json:"-"`
	// ClockError says what Now is implausibly early for.
	ClockError string
	// DiskFails says that the disk is full or takes no writes, which explains whatever else fails.
	DiskFails bool
	// Devices are the disks of some directories. They are looked up only after a few repairs.
	Devices map[string]string
	// Futile says that a repair has been stopped in this pass.
	Futile bool
	Etcd   Etcd
}

// Etcd is what a control plane finds of the cluster's own.
type Etcd struct {
	etcd.Survey
	// Runs says that the node has a member and its credentials. The rest counts only then.
	Runs bool
	// Damage is the fatal line of this node's member, if its last run has died of its data.
	Damage string
	// Broken is the evidence on which that data may be replaced: a part is gone, or two runs have died of it.
	Broken string
	// Differs says that the members were twice found to hold different data, and Odd that a majority is against this one.
	Differs, Odd bool
}

// Memory is what is worth remembering between passes, and no longer.
type Memory struct {
	turns engine.Turns
	// version is the image's, which cannot change during a boot.
	version domain.Version
	// sandboxImages are kubeadm's answers, by repository.
	sandboxImages map[string]string
	verdicts      map[string]verdict
	worker        workerMemory
}

// NewMemory knows nothing yet.
func NewMemory() *Memory {
	return &Memory{
		turns:         engine.Turns{Lease: "kairos-kubeadm", Rule: "Control planes change one at a time"},
		sandboxImages: map[string]string{}, verdicts: map[string]verdict{},
	}
}

// Look gathers the facts that need only files. The caller then chooses the Config, and calls FindKubeadm.
func Look(m machine.Machine, log logrus.FieldLogger, memory *Memory, desired domain.Desired) *Node {
	n := &Node{Machine: m, Log: log, Progress: func(message string) { log.Info(message) }, memory: memory}
	stored, err := state.File.Load(m.Disk)
	n.Facts = Facts{
		Desired: desired, ConfigRead: ConfigRead(m.Disk), State: stored, StateError: ErrorText(err),
		Held:     m.Disk.Exists(paths.ResetHold) == machine.Yes,
		Hostname: m.Network.Hostname(), Now: time.Now(), CgroupV1: m.Disk.Exists("/sys/fs/cgroup/cgroup.controllers") == machine.No,
	}
	n.StateDamaged = errors.Is(err, store.ErrDamaged)
	n.Repairs, _ = state.RepairsFile.Load(m.Disk) // A damaged one is made anew by the next repair.
	seconds, _, _ := strings.Cut(string(m.Disk.Content("/proc/uptime")), " ")
	n.Uptime, _ = time.ParseDuration(seconds + "s")
	n.NoMemoryCgroup = kubelet.LacksMemoryCgroup(m.Disk)
	n.Config = *cmp.Or(desired.Cluster, stored.LastGood(), &n.Config)
	n.LookAtFiles()
	return n
}

// FindKubeadm sets the search path for the chosen config, and learns the image's version.
func (n *Node) FindKubeadm(ctx context.Context) {
	// For the whole process, since kubeadm and containerd look up programs too.
	n.Programs.SearchIn(paths.SearchPath(n.Config.RootPath))
	if n.memory.version.IsZero() {
		var err error
		n.memory.version, err = kubeadm.Version(ctx, n.Machine)
		n.VersionError = ErrorText(err)
	}
	n.Version = n.memory.version
}

// ConfigRead is when the desired state was written, or zero.
func ConfigRead(disk machine.Disk) time.Time {
	info, err := disk.Stat(paths.Desired)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Goal is for engine.Tries. It changes with each `apply`, which may have removed the cause of a failure.
func (f *Facts) Goal() string { return strconv.FormatInt(f.ConfigRead.UnixNano(), 10) }

// Joined reports whether the node is a member: it has the kubelet's credentials and no unfinished init or join.
func (f *Facts) Joined() bool { return f.Found.Kubeconfig == machine.Yes && f.State.Intent == nil }

// Recorded reports whether it is a member that the state knows of.
func (f *Facts) Recorded() bool { return f.Joined() && f.State.Member != nil }

// InService reports whether it is a member that is not on its way out or back, so that its health means something.
func (f *Facts) InService() bool {
	return f.Recorded() && f.State.Reset == nil && f.State.Restore == nil
}

// IsControlPlane goes by the node's files, not by its role.
func (f *Facts) IsControlPlane() bool { return f.Found.ControlPlane == machine.Yes }

// HoldsData reports whether the node may have a control plane's files or data.
func (f *Facts) HoldsData() bool {
	return f.Found.ControlPlane != machine.No || f.Found.EtcdData != machine.No
}

// Configured reports whether there is a cloud-config to act on.
func (f *Facts) Configured() bool { return f.Config.Role != "" }

// Name is the one that the node has in its cluster, or will get.
func (f *Facts) Name() string {
	if f.Found.NodeName != "" {
		return f.Found.NodeName
	}
	return strings.ToLower(cmp.Or(f.Config.NodeDocument().Text("nodeRegistration", "name"), f.Hostname))
}

// Remember changes the stored state, and this pass's copy of it.
func (n *Node) Remember(change func(*state.Node)) error {
	if err := state.File.Update(n.Disk, change); err != nil {
		return fmt.Errorf("store the node's state: %w", err)
	}
	stored, err := state.File.Load(n.Disk)
	if err == nil {
		n.State = stored
	}
	return err
}

// Stage is one of an operation that is recorded in the state.
type Stage = engine.Stage[state.Node]

// Operate runs an operation, or goes on with it.
func (n *Node) Operate(ctx context.Context, stages ...Stage) error {
	return engine.Operation[state.Node](stages).Resume(ctx, n.State, n.Remember)
}

// Task returns the one of this name, which lasts for a boot.
func (n *Node) Task(name, goal string, backoff engine.Backoff) engine.Task {
	return engine.Task{Note: store.Note[engine.Tries]{Disk: n.Disk, Path: paths.Run + "/" + name + ".json"}, Goal: goal, Backoff: backoff}
}
