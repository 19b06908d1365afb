package node

import (
	"context"
	"errors"
	"strings"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/keepalived"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
)

const (
	vipUnit   = "kairos-kubeadm-vip.service"
	vipConfig = paths.Run + "/keepalived.conf"

	// Its own PID files let a keepalived of the user's run beside it. It stops first at shutdown, handing the address on.
	vipUnitText = `[Unit]
Description=Floating address of the Kubernetes API
After=network.target kubelet.service
StartLimitIntervalSec=0

[Service]
ExecStart=keepalived --dont-fork --log-console --no-syslog --vrrp --use-file ` + vipConfig +
		` --pid ` + paths.Run + `/keepalived.pid --vrrp_pid ` + paths.Run + `/vrrp.pid
SyslogIdentifier=kairos-kubeadm-vip
Restart=always
RestartSec=1
OOMScoreAdjust=-999
`
)

// observeVIP reads the fingerprint of the running settings from the first line of their file.
func (s *step) observeVIP(ctx context.Context) {
	written, err := s.machine.Disk.ReadFile(vipConfig)
	if err != nil {
		return
	}
	first, _, _ := strings.Cut(string(written), "\n")
	s.VIP = plan.VIP{Settings: strings.TrimPrefix(first, "# ")}
	unit, err := s.units().Show(ctx, vipUnit)
	if err == nil && !unit.Wanted {
		s.VIP.Settings = "stopped"
	} else if err == nil && unit.PID == "0" {
		s.VIP.Error = "keepalived keeps exiting"
	}
}

// ensureVIP runs keepalived if this node's config has it hold the address.
func (s *step) ensureVIP(ctx context.Context) error {
	vip := s.config.VIP
	if vip == nil || !s.config.Role.IsControlPlane() {
		return nil
	}
	if s.observeVIP(ctx); s.VIP.Settings == fingerprint.Of(vip) {
		return nil
	}
	if _, err := s.machine.Programs.Find("keepalived"); err != nil {
		return errors.New("the vip section needs keepalived, which this image lacks")
	}
	device, err := keepalived.Device(s.machine.Network, *vip)
	if err != nil {
		return err
	}
	if err := s.machine.Disk.Write(paths.Units+"/"+vipUnit, []byte(vipUnitText), 0o644); err != nil {
		return err
	}
	if err := s.units().Reload(ctx); err != nil {
		return err
	}
	// Stopped first, so that an interruption here does not pass for the new settings running.
	if err := s.units().Stop(ctx, vipUnit); err != nil {
		return err
	}
	config := "# " + fingerprint.Of(vip) + "\n" + keepalived.Config(*vip, device, paths.Binary+" check-apiserver")
	if err := s.machine.Disk.Write(vipConfig, []byte(config), 0o600); err != nil {
		return err
	}
	return s.units().Start(ctx, vipUnit)
}

func (s *step) stopVIP(ctx context.Context) error {
	if s.machine.Disk.Exists(vipConfig) == machine.No {
		return nil
	}
	if err := s.units().Stop(ctx, vipUnit); err != nil {
		return err
	}
	return s.machine.Disk.Remove(vipConfig)
}
