// Package sim crash-tests the node service against simulated machines.
//
// Real here: plan.Next, settings.Compare, the gates (plan.MayRestart, MayJoin,
// MayLeave, MayRetire and HasQuorum), plan.Indispensable and reconcile.Loop's
// passes, whose pauses and backoff run on the clock of testing/synctest.
//
// Modelled here: everything that internal/node does and drives. Each action is
// written by hand after its twin of the same name there, with the same effects
// in the same order, and nothing checks that the two stay alike. So these tests
// show that the decisions and that order are safe. That the real actions,
// kubeadm and etcd behave like the model is for the lab's scenarios to show.
//
// Not modelled: Raft (members share one copy of the data, which needs a
// majority), external etcd and CAs, keepalived (the endpoint leads to any ready
// API server), containerd, image archives, patches, kube-proxy, remove-node,
// taking backups, two machines with one name, the old provider, and clocks that
// disagree.
//
// A run depends only on its seed. A failure prints its history.
package sim
