// Package agent is the service, and the way to it. It is the one place that lists the concerns, and that lets one room work for another.
package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/addons"
	"kairos-kubeadm/internal/concern/address"
	"kairos-kubeadm/internal/concern/backup"
	"kairos-kubeadm/internal/concern/certificates"
	"kairos-kubeadm/internal/concern/cloudconfig"
	"kairos-kubeadm/internal/concern/containerd"
	"kairos-kubeadm/internal/concern/delivery"
	"kairos-kubeadm/internal/concern/disk"
	"kairos-kubeadm/internal/concern/dns"
	"kairos-kubeadm/internal/concern/endpoint"
	"kairos-kubeadm/internal/concern/enrol"
	"kairos-kubeadm/internal/concern/etcddata"
	"kairos-kubeadm/internal/concern/gitops"
	"kairos-kubeadm/internal/concern/handover"
	"kairos-kubeadm/internal/concern/hardening"
	"kairos-kubeadm/internal/concern/health"
	"kairos-kubeadm/internal/concern/host"
	"kairos-kubeadm/internal/concern/hub"
	"kairos-kubeadm/internal/concern/images"
	"kairos-kubeadm/internal/concern/joinsecrets"
	"kairos-kubeadm/internal/concern/kubelet"
	"kairos-kubeadm/internal/concern/kubeletaccess"
	"kairos-kubeadm/internal/concern/management"
	"kairos-kubeadm/internal/concern/marks"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/concern/metrics"
	"kairos-kubeadm/internal/concern/reboot"
	"kairos-kubeadm/internal/concern/reconfigure"
	"kairos-kubeadm/internal/concern/rejoin"
	"kairos-kubeadm/internal/concern/repair"
	"kairos-kubeadm/internal/concern/reporting"
	"kairos-kubeadm/internal/concern/reset"
	"kairos-kubeadm/internal/concern/restore"
	"kairos-kubeadm/internal/concern/revisions"
	"kairos-kubeadm/internal/concern/rotation"
	"kairos-kubeadm/internal/concern/site"
	"kairos-kubeadm/internal/concern/spares"
	"kairos-kubeadm/internal/concern/turns"
	"kairos-kubeadm/internal/concern/update"
	"kairos-kubeadm/internal/concern/upgrade"
	"kairos-kubeadm/internal/concern/vip"
	"kairos-kubeadm/internal/engine"
)

// house is all the rooms, with what they remember while the service runs.
type house struct {
	memory   *concern.Memory
	commands []concern.Command
	// first are the rules that need no readable state, and all begins with them.
	first, all []concern.Rule
}

// beside is how the rules set up what runs beside the loop. Each returns what is wrong with that.
type beside struct {
	metrics func(domain.Metrics) error
	nodeAPI func(on bool) error
	reports func() error
}

// nothingBeside is for a house that only looks.
var nothingBeside = beside{func(domain.Metrics) error { return nil }, func(bool) error { return nil }, func() error { return nil }}

// newHouse lists the rules in the order of need. One that is stuck holds up only those that need what it gives.
func (a Agent) newHouse(beside beside) house {
	archives := images.New()
	restarts := handover.Room{Floating: vip.Held, PassOn: vip.PassOn}
	members := &membership.Room{
		StartRuntime: containerd.Start, StartVIP: vip.Start, ImportAll: archives.ImportAll, ImportBesideInit: archives.BesideInit,
		PrepareAPIServer: hardening.PrepareAPIServer, ForgetEncryption: forgetKeys,
	}
	upgrades := &upgrade.Room{
		StartRuntime: containerd.Start, PrepareAPIServer: hardening.PrepareAPIServer, CheckEtcdStep: etcddata.CheckStep, Snapshot: etcddata.Snapshot,
		TakeTurn: turns.Take, AwaitedTurn: turns.Awaited, KeepEtcdVersion: etcddata.KeepVersion, ReplacePods: restarts.ReplacePods, StepAside: restarts.StepAside, RollBack: restarts.RollBack,
	}
	trials := &reconfigure.Room{
		PrepareAPIServer: hardening.PrepareAPIServer, CheckEtcdStep: etcddata.CheckStep, Snapshot: etcddata.Snapshot, KeepEtcdVersion: etcddata.KeepVersion,
		ReplacePods: restarts.ReplacePods, RollBack: restarts.RollBack,
	}
	restores := &restore.Room{
		StartRuntime: containerd.Start, StartVIP: vip.Start, ImportAll: archives.ImportAll, ForgetEncryption: rewindKeys,
		FindAddress: address.Find, JudgeClock: certificates.JudgeClock, GiveUpSecrets: joinsecrets.GiveUpRestored, FreeEtcd: repair.FreeRestored,
	}
	resets := &reset.Room{
		StartRuntime: containerd.Start, StopRuntime: containerd.Stop, StopVIP: vip.Stop, ForgetEncryption: forgetKeys, UndoSite: site.Undo, StepAside: restarts.StepAside,
	}
	reboots := &reboot.Room{TakeTurn: turns.Take, StepAside: restarts.StepAside}
	updates := &update.Room{
		Files: update.Files{Held: delivery.Held, Trouble: delivery.Trouble, Discard: delivery.Discard, RoomFor: delivery.RoomFor},
		Configs: update.Configs{
			Preview: a.keeper().Preview, OwnFile: cloudconfig.OwnFile, TakeUp: cloudconfig.TakeUp, TakeBack: cloudconfig.TakeBack, Applying: reconfigure.Reconfigure,
		},
		Reboots: update.Reboots{Leave: reboots.Leave, LeaveAtOnce: reboot.LeaveAtOnce, Promise: reboot.Promise, Promised: reboot.Promised},
	}

	mendFiles, keepSpares := spares.Concerns()
	writeKeys, advanceRotation := rotation.Concerns()
	h := house{memory: concern.NewMemory(), commands: []concern.Command{
		resets.Command(), restores.Command(), restores.Recover(), backup.Create, membership.Remove, repair.Command(certificates.TrustClock), cloudconfig.Apply,
		a.keeper().Command(), cloudconfig.Confirm, rotation.Command,
		reboots.Command(), resets.Retire(), update.Pause, update.Resume,
	}}
	for _, command := range h.commands {
		if command.Run != nil {
			h.first = append(h.first, command.Concern())
		}
	}
	h.first = append(h.first, reboots.Down(), cloudconfig.Warnings, metrics.Concern(beside.metrics), management.Concern(beside.nodeAPI), reporting.Concern(beside.reports), disk.Concern())
	h.all = slices.Concat(h.first, []concern.Rule{
		resets.Concern(),
		(&enrol.Room{Replace: cloudconfig.Replace}).Concern(),
		cloudconfig.Concern,
		cloudconfig.Edits(),
		host.Concern,
		site.Concern,
		cloudconfig.Trial(),
		vip.Concern,
		containerd.Concern(),
		archives.Concern(),
		address.Concern,
		restores.Concern(),
		writeKeys,
		certificates.Authority(restarts.StepAside),
		kubelet.DespiteClock,
		certificates.Clock,
		members.Concern(),
		mendFiles,
		etcddata.Survey(),
		address.Move(),
		restores.Unattended(),
		rejoin.Concern(rotation.UnderWay),
		etcddata.Concern,
		trials.Interrupted(),
		upgrades.Interrupted(),
		certificates.Concern(restarts.RestartPods),
		kubelet.Concern,
		kubelet.Resolver,
		repair.Upkeep(),
		endpoint.Concern(),
		kubelet.Fallback,
		upgrades.Skew(),
		health.Concern,
		update.Trial,
		advanceRotation,
		rotation.Missed(),
		joinsecrets.Concern(membership.Probe),
		kubeletaccess.Concern,
		kubeletaccess.Serving(),
		upgrades.Publish(),
		address.Record,
		address.Bare,
		membership.Retirement(),
		marks.Concern,
		marks.Workers,
		reset.Farewells,
		reboot.Back,
		turns.Concern(map[api.Purpose]turns.Need{api.ForUpgrade: upgrade.NeedsTurn, api.ForReboot: needsRebootTurn}),
		turns.Granting(),
		hardening.Concern(restarts.RestartPods),
		dns.Concern(),
		dns.Health(),
		addons.Machine(),
		addons.Concern(),
		gitops.Concern(),
		hub.Concern,
		keepSpares,
		backup.Concern,
		upgrades.Concern(),
		trials.Concern(),
		revisions.Concern(),
		updates.Concern(),
		delivery.Concern(updates.Demand),
	})
	return h
}

func (a Agent) keeper() cloudconfig.Keeper {
	return cloudconfig.Keeper{Plan: a.Plan, Busy: rotation.UnderWay}
}

func needsRebootTurn(n *concern.Node) bool { return reboot.NeedsTurn(n) || update.NeedsTurn(n) }

func forgetKeys(ctx context.Context, n *concern.Node) error {
	return errors.Join(hardening.Forget(ctx, n), rotation.Forget(n), n.Disk.Remove(paths.Upload))
}

func rewindKeys(ctx context.Context, n *concern.Node) error {
	return errors.Join(hardening.Forget(ctx, n), rotation.Rewind(ctx, n))
}

func (h house) command(name api.Command) (concern.Command, error) {
	if i := slices.IndexFunc(h.commands, func(c concern.Command) bool { return c.Name == name }); i >= 0 {
		return h.commands[i], nil
	}
	return concern.Command{}, fmt.Errorf("the service knows no command %q", name)
}

// Outlines are what the concerns declare, in their order.
func Outlines() (outlines []engine.Outline) {
	for _, rule := range (Agent{}).newHouse(nothingBeside).all {
		outlines = append(outlines, rule.Outline())
	}
	return outlines
}
