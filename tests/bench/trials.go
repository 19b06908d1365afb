package main

import (
	"errors"
	"time"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/subnet"
)

type trial struct {
	name string
	run  func(*run) error
}

var (
	singleNode   = trial{"single", (*run).single}
	wholeCluster = trial{"cluster", (*run).cluster}
)

func (r *run) single() error {
	r.endpoint = subnet.Nodes(subnet.Hub)[0].String()
	if err := r.add("cp1", "init"); err != nil {
		return err
	}
	if err := r.timeFirstBoot(firstBoot); err != nil {
		return err
	}
	if r.who.name == product.name {
		if err := r.measureCosts(r.machines[0]); err != nil {
			return err
		}
	}
	return r.timeReboot(r.machines[0])
}

func (r *run) timeReboot(m machine) error {
	api, err := m.API(r.ctx)
	if err = errors.Join(err, m.Shutdown(r.ctx)); err != nil {
		return err
	}
	start, err := r.powerOn()
	if err != nil {
		return err
	}
	if err := lab.Poll(r.ctx, limit, 50*time.Millisecond, func() error { return api.Get(r.ctx, "/readyz", nil) }); err != nil {
		return err
	}
	r.record(reboot, time.Since(start).Seconds())
	return r.saveLogs("reboot")
}

func (r *run) cluster() error {
	r.endpoint = lab.BalancerHost
	if err := errors.Join(r.add("cp1", "init"), r.add("cp2", "controlplane"), r.add("cp3", "controlplane"), r.add("worker1", "worker")); err != nil {
		return err
	}
	countRequests := r.last && r.who.name == product.name
	if countRequests {
		if err := r.auditWorker(); err != nil {
			return err
		}
	}
	if err := r.timeFirstBoot(clusterBoot); err != nil || !countRequests {
		return err
	}
	return r.measureWorkerRequests()
}
