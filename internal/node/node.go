// Package node is the real machine: it gathers the planner's facts and carries
// out its decisions. Every action may be killed at any point and run again.
package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/oldprovider"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/host"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

func (n *Node) kept() kubelet.Kept {
	return kubelet.Kept{Disk: n.machine.Disk, Dir: paths.KeptKubelets}
}

func (n *Node) units() systemd.Units { return systemd.Units{Programs: n.machine.Programs} }

// Node holds what is worth remembering between passes, and no longer.
type Node struct {
	machine machine.Machine
	log     logrus.FieldLogger
	lock    kube.Lock

	// version is the image's, which cannot change during a boot.
	version domain.Version
	// bareConfig is all that is known where there has never been a good cloud-config.
	bareConfig domain.ClusterContext
	// sandboxImages are kubeadm's answers, by repository.
	sandboxImages map[string]string
	// silentSince is when the endpoint began to be silent.
	silentSince time.Time
	// sawOurCluster says that it has answered during this boot, after which silence no longer counts.
	sawOurCluster bool
	// settledMarks is the fingerprint of the marks with which the Node was seen Ready and uncordoned, so a worker can stop asking.
	settledMarks string
	// nodeRead is when the Node was last read. lastKubelet stands in for the cluster's settings in a pass that reads it instead.
	nodeRead       time.Time
	lastKubelet    domain.Document
	brokenArchives map[string]brokenArchive
	workloads      workloads
	dns            dnsSpreading
	verdicts       verdicts
	// upgradeFailed says that kubeadm has failed at this control plane's upgrade.
	upgradeFailed bool
}

// New returns this machine.
func New(m machine.Machine, log logrus.FieldLogger) *Node {
	return &Node{machine: m, log: log, lock: kube.Lock{Duration: kube.LeaseDuration}, sandboxImages: map[string]string{}, brokenArchives: map[string]brokenArchive{}, verdicts: verdicts{}}
}

// ConfigRead is when the desired state was written.
func (s *Node) ConfigRead() time.Time {
	info, err := s.machine.Disk.Stat(paths.Desired)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// ReadDesired loads what the stages or `apply` wrote.
func (s *Node) ReadDesired() (desired domain.Desired) {
	data, err := s.machine.Disk.ReadFile(paths.Desired)
	if err == nil {
		err = json.Unmarshal(data, &desired)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return domain.Desired{Problems: []string{fmt.Sprintf("%s cannot be read: %v", paths.Desired, err)}}
	}
	return desired
}

// step is one action's view of the node.
type step struct {
	*Node
	plan.Facts
	// config has no role on a member that has never had a good cloud-config.
	config   domain.ClusterContext
	plan     plan.Plan
	progress func(message string)
	// addresses are those that the node section has chosen, if it does.
	addresses []host.Address
	// holder is the name to take the Lease under, if not the node's.
	holder string
}

type actionTable map[api.Reason]func(*step, context.Context) error

var actions = allOf(machineActions, addonsActions, gitopsActions, hubActions)

func allOf(tables ...actionTable) actionTable {
	all := actionTable{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

var machineActions = actionTable{
	plan.PrepareHost:         (*step).prepareHost,
	plan.StartRuntime:        (*step).startRuntime,
	plan.ImportImages:        (*step).importImages,
	plan.Init:                (*step).init,
	plan.ResumeInit:          (*step).resumeInit,
	plan.JoinControlPlane:    (*step).join,
	plan.JoinWorker:          (*step).join,
	plan.RetireFormerSelf:    (*step).retireFormerSelf,
	plan.ResumeJoin:          (*step).join,
	plan.SetAsideUnfinished:  (*step).setAsideUnfinished,
	plan.Adopt:               (*step).adopt,
	plan.RecordCluster:       (*step).recordCluster,
	plan.HoldKubelet:         (*step).holdKubelet,
	plan.StartKubelet:        (*step).startKubelet,
	plan.KeepKubelet:         (*step).keepKubelet,
	plan.WriteMarkers:        (*step).writeMarkers,
	plan.PublishJoinSecrets:  (*step).publishJoinSecrets,
	plan.RecordJoinSecrets:   (*step).recordJoinSecrets,
	plan.BindKubeletClient:   (*step).bindKubeletClient,
	plan.SpreadDNS:           (*step).spreadDNS,
	plan.PublishVersion:      (*step).publishVersion,
	plan.RepairFiles:         (*step).repairFiles,
	plan.UpgradeControlPlane: (*step).upgradeControlPlane,
	plan.UpgradeKubelet:      (*step).upgradeKubelet,
	plan.ProveKubelet:        (*step).proveKubelet,
	plan.UpgradeAddons:       (*step).upgradeAddons,
	plan.AbandonUpgrade:      (*step).abandonUpgrade,
	plan.Uncordon:            (*step).uncordon,
	plan.ReleaseOldLock:      (*step).releaseOldLock,
	plan.Reconfigure:         (*step).reconfigure,
	plan.RecordSettings:      (*step).recordSettings,
	plan.RollBack:            (*step).rollBackInterrupted,
	plan.TakeBackup:          (*step).takeBackup,
	plan.UploadBackup:        (*step).uploadBackup,
	plan.FinishRestore:       (*step).finishRestore,
	plan.StartVIP:            (*step).ensureVIP,
	plan.StopVIP:             (*step).stopVIP,
	plan.RenewCertificates:   (*step).renewCertificates,
	plan.BootstrapKubelet:    (*step).bootstrapKubelet,
	plan.DropBootstrapToken:  (*step).dropBootstrapToken,
	plan.ConfigureSite:       (*step).configureSite,
	plan.ReleaseImages:       (*step).releaseImages,
	plan.MarkNode:            (*step).markNode,
	plan.ShareEncryptionKey:  (*step).shareEncryptionKey,
	plan.EncryptSecrets:      (*step).encryptSecrets,
	plan.RecordAddresses:     (*step).recordAddresses,
	plan.FinishReset:         (*step).finishReset,
}

// Act carries out one of the planner's actions.
func (n *Node) Act(ctx context.Context, reason api.Reason, p plan.Plan, facts plan.Facts, progress func(string)) error {
	action, known := actions[reason]
	if !known {
		return fmt.Errorf("no action is named %s", reason)
	}
	s := &step{Node: n, Facts: facts, config: *cmp.Or(p.Config, &n.bareConfig), plan: p, progress: progress}
	s.chooseAddresses()
	return action(s, ctx)
}

// remember changes the stored state, and this step's copy of it.
func (s *step) remember(change func(*state.State)) error {
	if err := state.File.Update(s.machine.Disk, change); err != nil {
		return fmt.Errorf("store the node's state: %w", err)
	}
	stored, err := state.File.Load(s.machine.Disk)
	if err == nil {
		s.State = stored
	}
	return err
}

func (s *step) name() string { return s.NodeName(&s.config) }

func (s *step) files() nodefiles.Files {
	return nodefiles.Files{Disk: s.machine.Disk, Layout: s.layoutOf(s.State, s.config)}
}

func (s *step) kubeadm() kubeadm.Runner {
	return kubeadm.Runner{
		Machine:         s.machine,
		Env:             s.environ(),
		Log:             func(line string) { s.log.Info("kubeadm: " + line) },
		CertificatesDir: s.files().Layout.CertificatesDir,
	}
}

func (s *Node) oldFiles(config domain.ClusterContext) oldprovider.Files {
	return oldprovider.Files{Disk: s.machine.Disk, Root: paths.Root(config.RootPath)}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
