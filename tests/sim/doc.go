// Package sim crash-tests the product on modelled machines.
//
// Real here: everything above internal/machine, that is the service with its engine, every concern and every driver,
// the launcher and the commands' requests. They run as they do on a node, on the clock of testing/synctest.
//
// Modelled here: only the outside world. That is a disk which loses what was not synced, the network, systemd,
// containerd, kubeadm, the kubelet, etcd, the API servers with a few controllers, a hub and S3. That the real ones
// behave like the model is for the lab's scenarios to show.
//
// Not modelled: Raft (members share one copy of the data, which needs a majority), external etcd and CAs, VRRP (the
// endpoint leads to any ready API server), two machines with one name, and clocks that disagree.
//
// A run depends only on its seed: each call to the outside takes a time that follows from the seed, so no two
// goroutines act at one instant. A failure prints its history.
package sim
