# The help for every reason. `explain` prints it, and `go test ./internal/cli/explain -golden` makes docs/reference/reasons.md of it.
# A group's states, shownBy and steps hold for each of its topics that has none of its own.
# failing, degraded and unknown name the conditions that show the reason with that health.

- title: Blocked
  kind: reason
  intro: The machine needs you. Work that does not depend on the problem goes on.
  states: [Blocked]
  topics:
    - name: AddonFailed
      degraded: [addons]
      meaning: An add-on cannot be applied. It is a manifest, a helm chart, or the built-in network, storage or load balancer. The other add-ons are not held up.
      steps:
        - Run `kairos-kubeadm addons list` on a control plane to see the error of each add-on.
        - Correct the add-on or its setting, and run `kairos-kubeadm apply`.
    - name: AddonUnavailable
      failing: [addons]
      meaning: A Deployment, StatefulSet or DaemonSet of an add-on has no available pod. For 2 minutes, one of its pods has kept exiting or has lacked its container image.
      steps:
        - Run `kubectl -n NAMESPACE describe pods` with the namespace that the message names.
        - If a container image is missing, add it to the OS image or to your registry.
        - Otherwise correct the add-on, and run `kairos-kubeadm apply`.
    - name: AddressChanged
      meaning: This control plane has a new IP address, and cannot move to it by itself. The message says which of three causes applies.
      steps:
        - If the cloud-config names the old address, write the new one there or remove it. Then run `kairos-kubeadm apply`.
        - If the certificates come from an external CA, give the machine its old address back. Or run `kairos-kubeadm reset --force`, install new certificates, and run `kairos-kubeadm apply`.
        - If the machine was still creating or joining the cluster, give it its old address until it has finished. Or start again with `kairos-kubeadm reset --force` and `kairos-kubeadm apply`.
    - name: ArchiveBroken
      meaning: An archive of container images cannot be imported. The other archives are in use.
      steps:
        - Replace or remove the archive that the message names. The import is tried again every 10 minutes.
    - name: CAExpired
      failing: [certificates]
      meaning: By this machine's clock, a CA of the cluster has expired, so no certificate can be renewed. Control planes extend a CA by themselves if they have its key.
      steps:
        - Check the clock with `timedatectl`.
        - On a worker, run `kairos-kubeadm status` on a control plane, since the worker gets the extended CA from there.
        - For an external CA, have its issuer extend it with the same key. Then install it on every node.
    - name: CAMismatch
      meaning: The CA that this machine has found is not the one in its cloud-config, so it does not join or create the cluster.
      steps:
        - Run `kairos-kubeadm ca-hash` on a node of the cluster, and compare the result with `security.caHash` (or kubeadm's `caCertHashes`).
        - Correct the hash, or `control_plane_host` if that leads to another cluster. Then run `kairos-kubeadm apply`.
        - If the `init` machine already holds another CA than `security.ca`, move `ca.crt` and `ca.key` out of the directory that the message names, or remove `security.ca`.
    - name: CgroupV1
      meaning: The machine uses cgroup v1, which Kubernetes refuses from version 1.35 on.
      steps:
        - Add the kernel argument `systemd.unified_cgroup_hierarchy=1`, and reboot.
        - To stay on cgroup v1 instead, set `kubeletConfiguration.failCgroupV1` to false, and add `SystemVerification` to `nodeRegistration.ignorePreflightErrors`. Then run `kairos-kubeadm apply`.
    - name: ChangeRefused
      failing: [config]
      meaning: The cloud-config changes a setting that a running node or cluster cannot change, such as the role, the node's name, the pod range or `security.ca`. The node keeps running on its last good settings.
      steps:
        - Put back the old value of the setting that the message names, and run `kairos-kubeadm apply`.
        - If only this node is to change, as with its role or name, run `kairos-kubeadm reset` and then `kairos-kubeadm apply`. That deletes the node's data, and the node joins again.
        - If you have changed `control_plane_host`, make sure that the new endpoint leads to the control planes.
    - name: ChangeRolledBack
      failing: [config]
      meaning: A component did not work with the changed settings, so the node has rolled them back. It runs on its last good settings.
      steps:
        - Read the message. It names the component and its error, and says whether the change is tried again by itself.
        - Correct the setting, and run `kairos-kubeadm apply`.
    - name: ConfigInvalid
      failing: [config]
      degraded: [config]
      meaning: The cloud-config has a mistake. A node keeps running on its last good settings, and a new machine does not join. If the condition is only degraded, the mistake is in an edit that has not been applied, and would block the next boot.
      steps:
        - Correct the line that the message names. `kairos-kubeadm explain KEY` describes a key.
        - Check the result with `kairos-kubeadm validate /oem` on the machine.
        - Run `kairos-kubeadm apply`, or reboot.
    - name: ConfigMissing
      failing: [config]
      degraded: [config]
      meaning: The cloud-config has no `cluster:` block, or it is a spare's and this machine has been in a cluster before. A node keeps running on its last good settings. If the condition is only degraded, the block was removed after the boot.
      steps:
        - Put this machine's cloud-config, with its `cluster:` block, into `/oem`.
        - Run `kairos-kubeadm apply`, or reboot.
        - To make a spare of a machine that has been in a cluster, install it again.
    - name: ControlPlaneFailing
      failing: [control-plane]
      meaning: The API server, etcd, the scheduler or the controller manager on this machine has not been ready for 6 minutes or more.
      steps:
        - Read the log of the component that the message names, for example with `kairos-kubeadm logs kube-apiserver`. The whole logs are in `/var/log/pods`.
        - Correct the cause. If it is a setting, run `kairos-kubeadm apply` afterwards.
    - name: DiskFull
      failing: [disk]
      meaning: A disk that etcd, containerd, the kubelet or the service writes to has less than 256 MiB free, or no free inodes. A machine that has not joined yet needs 1 GiB. The node deletes its own older backups to make space.
      steps:
        - Free some space. `du -xh /usr/local | sort -h | tail` shows what fills Kairos's persistent partition.
        - If the inodes have run out, `du -x --inodes /usr/local | sort -n | tail` shows where the files are.
    - name: DiskReadOnly
      failing: [disk]
      meaning: A disk that the node writes to has become read-only. The kernel does that after a disk error.
      steps:
        - Find the error with `kairos-kubeadm logs kernel`, and reboot.
        - If it happens again, replace the disk.
    - name: DNSFailing
      failing: [dns]
      meaning: No CoreDNS pod is ready, so pods cannot resolve names. A pod has kept exiting or has lacked its container image for 2 minutes, or none has become ready on its node for 10 minutes.
      steps:
        - Run `kubectl -n kube-system describe pods -l k8s-app=kube-dns`.
        - If CoreDNS exits, correct what the message quotes, most often with `kubectl -n kube-system edit configmap coredns`. Then run `kubectl -n kube-system rollout restart deployment coredns`.
        - If the pods run but are not ready, check kube-proxy and the network plugin.
    - name: Downgrade
      meaning: The OS image has an older Kubernetes version than the node has been upgraded to. Kubernetes cannot go back, so the node keeps running as it is.
      steps:
        - Boot an OS image with the version that the message names, or with a newer one.
    - name: DuplicateName
      meaning: Another running machine is in the cluster under this machine's name.
      steps:
        - Give this machine another hostname or `node.name`, and reboot it. Or run `kairos-kubeadm reset` on the other machine.
    - name: EnrolmentRefused
      meaning: This spare cannot use the USB stick that is plugged in, and stays a spare. The screen shows a second code with the cause, such as `CutShort` or `OtherMachine`.
      steps:
        - Run `kairos-kubeadm explain CODE` for the second code, or read the message in `kairos-kubeadm status`.
        - Build or copy the update file again as that says, and plug the stick in again.
    - name: EtcdDamaged
      failing: [control-plane]
      meaning: etcd on this control plane has crashed because its data is damaged. While the other members have quorum, the member is replaced by itself and nothing is lost.
      steps:
        - If other control planes are down, bring them back. If too few are left, run `kairos-kubeadm recover` on one whose data is intact.
        - If the others work and this member is not replaced, run `kairos-kubeadm reset --force` and then `kairos-kubeadm apply` here.
        - If this is the only control plane, run `kairos-kubeadm recover`. It rebuilds etcd from its database file or from the newest local backup, so recent writes may be lost.
        - If `recover` finds nothing usable, run `kairos-kubeadm restore BACKUP` with a backup from S3 or from another machine.
    - name: EtcdDataLost
      meaning: This control plane's etcd data is missing, or belongs to another cluster. The kubelet is kept stopped, because an empty etcd would start a second cluster.
      steps:
        - If the disk for etcd is not mounted, mount it and reboot.
        - Otherwise bring the other control planes back. This one then gets their data by itself.
        - If this was the only control plane, run `kairos-kubeadm recover`.
        - With an external etcd, restore that etcd's data.
    - name: EtcdFull
      failing: [api-writes]
      meaning: etcd has reached its size quota, and refuses every write. Dropping old versions of objects, which the cluster does by itself, has not been enough.
      steps:
        - Delete objects that you do not need, which etcd still allows. Then run `kairos-kubeadm repair` on a control plane.
        - Or raise `quota-backend-bytes` in `clusterConfiguration.etcd.local.extraArgs` on each control plane, and run `kairos-kubeadm apply` on each.
    - name: EtcdInconsistent
      failing: [api-writes]
      degraded: [etcd]
      meaning: etcd's members hold different data. A member that differs from the majority replaces itself, so this lasts only if no majority agrees. Once etcd raises its alarm CORRUPT, it refuses every write.
      steps:
        - If it lasts, switch off every control plane but the one whose data you trust. Run `kairos-kubeadm recover` on that one.
        - Switch the others on again. They join with its data.
    - name: EtcdNotMember
      failing: [control-plane]
      meaning: The other control planes run a cluster that this machine's etcd is not a member of. That happens when a machine comes back after `remove-node`.
      steps:
        - If that cluster has your data, run `kairos-kubeadm reset --force` and then `kairos-kubeadm apply` on this machine. It joins again.
        - If that is an empty cluster which a wiped machine has created, reset the wiped machine instead. Do not reset this one.
    - name: ForeignCluster
      meaning: A cluster that does not know this machine's `cluster_token` answers at the endpoint, or at one of `peers`. The `init` machine therefore creates no cluster.
      steps:
        - Check that the machine is plugged into the right network.
        - Correct `control_plane_host`, `peers` or `cluster_token`, and run `kairos-kubeadm apply`.
    - name: GitOpsFailed
      meaning: The Job that applies your git repository has failed, and is not tried again by itself.
      steps:
        - Run `kairos-kubeadm status` on a control plane to see the error. `kubectl -n kube-system logs job/NAME`, with the name from the message, may have more.
        - Correct the cause. Then change `gitops.rerun` to any other text, and run `kairos-kubeadm apply`.
    - name: HubNameTaken
      meaning: Another cluster is registered with the hub under this cluster's `hub.name`.
      steps:
        - Choose another `hub.name`, and run `kairos-kubeadm apply`.
        - If the other cluster is gone, free the name from your workstation with `kairos-kubeadm hub leave --hub-context HUB --name NAME --argocd-namespace argocd`. That shows the old cluster's ID, and deletes its entries once you add `--cluster-id ID`.
    - name: KeysDiffer
      meaning: This control plane has other keys than its cluster. It has missed a `rotate`, or the cluster was restored from a backup with older keys.
      steps:
        - Make sure that the machine has the cluster's current cloud-config.
        - Run `kairos-kubeadm reset --force` and then `kairos-kubeadm apply` on it. It joins again with the cluster's keys.
    - name: KubeadmMissing
      meaning: The OS image has no working kubeadm.
      steps:
        - Boot an OS image that has kubeadm. `kairos-kubeadm doctor --image` checks an OS image while you build it.
    - name: KubeletFailing
      failing: [kubelet]
      meaning: The kubelet has not been healthy for 6 minutes or more.
      steps:
        - Read its log with `kairos-kubeadm logs kubelet`.
        - Correct the cause. If it is a setting, run `kairos-kubeadm apply` afterwards.
    - name: LoadBalancerClash
      meaning: This machine has an address that is also in `loadBalancer.addresses`, so a Service could be given the same address.
      steps:
        - Take the address out of `loadBalancer.addresses`, and run `kairos-kubeadm apply`. Or give the machine another address.
    - name: ManifestDamaged
      failing: [control-plane]
      meaning: A static pod manifest in `/etc/kubernetes/manifests` is empty, damaged or gone, so its component cannot run. The node replaces a damaged manifest by itself if it has a copy, but not one that is gone.
      steps:
        - Run `kairos-kubeadm repair`. It writes the manifest again from the cluster's settings, without any edits that were made by hand.
    - name: MemoryCgroupMissing
      meaning: The kernel runs without the memory cgroup, which the kubelet needs.
      steps:
        - Add `cgroup_enable=memory cgroup_memory=1` to the kernel's arguments, and reboot.
    - name: OrphanedData
      meaning: The machine has etcd data or has been a node before, but its files in `/etc/kubernetes` are missing. It changes nothing, so that no data is lost and no second cluster is created.
      steps:
        - If you have the files, put `/etc/kubernetes` back and reboot.
        - If the cluster is lost, run `kairos-kubeadm restore BACKUP`.
        - If you do not need the data, delete it with `kairos-kubeadm reset --force`. Then run `kairos-kubeadm apply`.
    - name: PathNotPersistent
      meaning: A directory for the cluster's keys or data is kept in memory, so a reboot would empty it. The machine does not create or join a cluster.
      steps:
        - Add the directory that the message names to `install.bind_mounts` in the cloud-config, or choose a directory under `/usr/local`. Then reboot.
    - name: QuorumLost
      failing: [etcd, control-plane]
      meaning: For 3 minutes, this control plane has not seen a majority of etcd's members work together. Pods keep running, but the cluster accepts no changes. If only this machine is cut off, the others still work.
      steps:
        - Switch on the control planes that the message names.
        - If they are on, check that they reach each other on TCP port 2380, and that their disks are not overloaded.
        - Only if they are dead for good, run `kairos-kubeadm recover` on the surviving control plane. If they are merely cut off, you would lose what they have written since.
    - name: RegistriesIgnored
      meaning: The file `/etc/containerd/config.toml` sets registry mirrors or a registry's TLS settings. containerd cannot combine those with the `registries` section, so it runs without that section.
      steps:
        - Move those settings from `config.toml` into `registries`, or remove `registries`. Then run `kairos-kubeadm apply`.
    - name: RepairNotHolding
      meaning: The node has repaired the same damage three times within a day, and the damage is back. It has stopped repairing, because the disk may be failing.
      steps:
        - Look for disk errors with `kairos-kubeadm logs kernel`, and replace the disk that the message names.
        - To let the node try again, run `kairos-kubeadm repair`.
    - name: Retired
      meaning: This machine was taken out for good with `retire`, and joins no cluster.
      steps:
        - To use it again, delete `/var/lib/kairos/kubeadm/retired`, give it a cloud-config, and reboot. Otherwise do nothing.
    - name: RuntimeFailing
      failing: [runtime]
      meaning: containerd has not answered for 6 minutes or more.
      steps:
        - Read its log with `kairos-kubeadm logs containerd`, and correct the cause.
    - name: SkippedMinor
      meaning: The OS image is more than one minor version of Kubernetes ahead of the node. Upgrades go one minor version at a time, so the node keeps running as it is.
      steps:
        - First boot an OS image with the version that the message names, and let the whole cluster upgrade. Then go on to the next version.
    - name: StateUnreadable
      meaning: The service cannot read `/var/lib/kairos/kubeadm/state.json`, and leaves the node as it is. A newer release has written that file in a newer format, or the disk has an error.
      steps:
        - If the message names a newer format, boot the newer OS image again.
        - Otherwise look for disk errors with `kairos-kubeadm logs kernel`.
    - name: UpdateStuck
      meaning: This machine can neither finish an update nor roll it back by itself. The message says which of three causes applies.
      steps:
        - If it cannot return to its previous OS image, install that image with `kairos-agent upgrade`, and reboot.
        - If the site has kept the update and this machine has failed at it three times, send an update file with an OS image that works on it. Or replace the machine.
        - If it cannot tell whether its OS image is on trial, correct the error in the message.
    - name: UpgradeRefused
      meaning: The upgrade is held back, because a component of the new Kubernetes version rejects one of your settings, or etcd cannot make the step to its new version. The node keeps running its present version.
      steps:
        - Correct the setting that the message names, in the cloud-config that sets it. Run `kairos-kubeadm apply` on that machine.
        - If no cloud-config sets it, edit the component's ConfigMap in `kube-system`.
        - If you have edited etcd's manifest by hand, put that edit into the ConfigMap `kubeadm-config`, or into `patches`.
        - To find such settings before the next upgrade, run `kairos-kubeadm validate --kubernetes-version VERSION cluster.yaml`.
    - name: VersionMismatch
      meaning: This control plane's OS image has another Kubernetes version than the cluster needs for a join, an upgrade or a restore.
      steps:
        - Boot an OS image with the version that the message names.
        - If the message says that the cluster has gone on without this control plane, then run `kairos-kubeadm reset --force` and `kairos-kubeadm apply`.
    - name: VIPNotHeld
      failing: [floating-address]
      meaning: For 2 minutes, no control plane has held the floating address. Workers and users cannot reach the API.
      steps:
        - Read keepalived's log with `kairos-kubeadm logs vip` on each control plane.
        - Check that no router or other cluster on the network uses the same VRRP router ID. If one does, change `vip.routerID` on all control planes.
    - name: VolumesNotKept
      meaning: The directory for the built-in volumes is kept in memory on this machine, so a reboot would lose every volume in it.
      steps:
        - Mount the disk that belongs there. Or set `storage.local.path` to a directory under `/usr/local`, and run `kairos-kubeadm apply`.
    - name: WasReset
      meaning: This node was taken out of its cluster with `reset`.
      steps:
        - To have it join again, run `kairos-kubeadm apply` on it, or reboot it.
        - If it is not to come back and `kubectl get nodes` still lists it, run `kubectl delete node NAME`.
    - name: WritesFailing
      failing: [api-writes]
      degraded: [api-writes]
      meaning: The API has not stored the latest heartbeats of this control plane's kubelet, so it may be refusing all writes. The condition is degraded at first, and failing after 3 minutes.
      steps:
        - Run `journalctl -t kubelet -g lease` to see why the heartbeats are refused, and correct that cause.

- title: Waiting
  kind: reason
  intro: The machine goes on by itself once the cause has gone. Follow the steps if the state lasts.
  states: [Waiting]
  topics:
    - name: AddonPending
      meaning: An add-on is not ready yet. It needs a kind, a namespace or a webhook that the cluster does not have yet, or helm is still working, or its pods have just begun to fail.
      steps:
        - Run `kairos-kubeadm addons list` on a control plane to see what each add-on waits for.
    - name: AddonsWaitForNodes
      meaning: An upgrade is under way. CoreDNS, kube-proxy and changed settings wait until every node has the new Kubernetes version.
      steps:
        - Boot the new OS image on the machines that the message names.
        - If one of them is dead, run `kairos-kubeadm remove-node NAME` on a control plane.
    - name: AddressMissing
      meaning: The machine does not have the IP address that the node should use, or has no default route yet.
      steps:
        - Check the cable and DHCP, and look at `ip address` and `ip route`.
        - Check that `node.interface` and `node.ranges` match the machine. If another interface has replaced the old one, name it in `node.interface`.
    - name: AddressSettling
      meaning: This control plane has a new IP address. It waits briefly to see whether the address stays, and then moves to it.
      steps:
        - Do nothing if you meant to change the address. Otherwise give the machine its old address back.
    - name: AddressTaken
      meaning: This control plane has moved to an IP address that etcd still lists for another member. It works in the meantime.
      steps:
        - Switch on the machine that the message names, so that it reports its own new address.
        - If that machine is dead, run `kairos-kubeadm remove-node NAME`.
    - name: AwaitingConfirmation
      meaning: A workstation has sent this machine a new cloud-config, which is on trial. The machine rolls it back unless the workstation confirms in time that it still reaches the machine.
      steps:
        - Let `kairos-kubeadm apply cluster.yaml` finish on the workstation. It confirms by itself.
    - name: ClockImplausible
      failing: [clock]
      meaning: The clock cannot be right. It shows a time before the OS image was built, or outside the dates of a certificate. The machine issues and changes nothing until the clock is right.
      steps:
        - Check the clock and its time source with `timedatectl`. Check the clock's battery too.
        - If the clock is right now, and was wrong when the certificates were issued, run `kairos-kubeadm repair`.
    - name: ClusterExists
      meaning: "With `bootstrap: quorum`, the `init` machine creates no cluster, because one exists already. Another machine belongs to it, or the S3 bucket holds a backup of it."
      steps:
        - Switch the other control planes on. This machine joins as soon as their cluster answers.
        - If that cluster has lost its quorum, run `kairos-kubeadm recover` on a control plane that still has its data.
        - If only the backup is left, run `kairos-kubeadm restore latest --identity FILE` with your age private key.
        - To create a new, empty cluster anyway, set `bootstrap` to `auto` and run `kairos-kubeadm apply`.
    - name: ClusterNotReady
      meaning: The cluster answers, but does not yet have something that this machine needs, such as the certificates for a joining control plane. This is normal while a cluster starts.
      steps:
        - Read what the message says is missing, and run `kairos-kubeadm status` on a control plane.
    - name: ClusterUnhealthy
      meaning: This machine has a change to make that is only safe while the other control planes are healthy. One of them is not.
      steps:
        - Bring back the control plane that the message names. `kairos-kubeadm status` on it says what is wrong.
        - If it is dead for good, run `kairos-kubeadm remove-node NAME` on a working control plane.
    - name: ClusterUnreachable
      failing: [api-writes]
      meaning: This node has joined its cluster, but cannot read from the cluster's API now. Its pods keep running.
      steps:
        - Check that the control planes are on, and run `kairos-kubeadm status` on one.
        - Check the network between this node and `control_plane_host`.
    - name: ControlPlaneNotReady
      failing: [control-plane, etcd, api-writes]
      meaning: A component of this control plane is not ready. This is normal for a short time after a boot or a change. If it lasts, it turns into a Blocked reason that names the cause.
      steps:
        - Read the message. It quotes the component's error, or points to the condition that is the cause, such as `disk` or `etcd`.
        - Read the component's log, for example with `kairos-kubeadm logs kube-apiserver` or `kairos-kubeadm logs etcd`.
    - name: ControlPlanesNotUpgraded
      meaning: This machine's OS image has a newer Kubernetes version than a control plane runs. The machine waits, because the control planes must be upgraded first.
      steps:
        - Boot the new OS image on the control planes. `kairos-kubeadm status --cluster` shows the version of each node.
        - For a machine that has not joined yet, you can boot an OS image with the cluster's version instead.
    - name: DNSNotReady
      degraded: [dns]
      meaning: A CoreDNS pod is not ready, or the cluster has none. This is normal until the cluster has a network plugin and a Ready node. The state is Waiting only if no pod is ready and one keeps exiting or lacks its container image.
      steps:
        - Run `kubectl -n kube-system describe pods -l k8s-app=kube-dns`.
        - If the cluster has no network plugin, set `network.cni` to `flannel` or install your own.
    - name: EncryptionWaitsForPeers
      meaning: You have turned on `hardening.encryptSecrets`. Encryption starts once every control plane has the key.
      steps:
        - Run `kairos-kubeadm status` on the control planes that the message names, and switch on any that are off.
    - name: EndpointUnreachable
      meaning: No API server of this machine's cluster answers at the endpoint, `control_plane_host`. This is normal while the `init` machine is still creating the cluster.
      steps:
        - Check that the control planes are on, and run `kairos-kubeadm status` on one.
        - Check that `control_plane_host` is right, and that its load balancer or DNS name leads to the control planes.
        - Run `kairos-kubeadm doctor` on this machine to test the connection. Check that no firewall blocks the API's port, which is 6443 by default.
    - name: FactsUnknown
      meaning: The service cannot read `/etc/kubernetes` or etcd's directory, so it changes nothing.
      steps:
        - Check that the disks are mounted, and look for disk errors with `kairos-kubeadm logs kernel`.
    - name: GitOpsPending
      meaning: The `gitops` settings have changed while a Job with the old settings is still running, or the Job's state cannot be read.
      steps:
        - Wait for the Job to end. To end it now, run `kubectl -n kube-system delete job NAME` with the name from the message.
    - name: KubeletCertificateExpired
      meaning: The kubelet's certificate has expired, for example because the machine was off for a long time. The kubelet is asking the cluster for a new one, with `cluster_token`.
      steps:
        - Check that the control planes are up.
        - Give this machine the same `cluster_token` as the control planes, and run `kairos-kubeadm apply`.
    - name: KubeletNotReady
      meaning: The kubelet is not healthy yet. This is normal for a short time after a boot or a change. If it lasts, it turns into `KubeletFailing`.
      steps:
        - Read its log with `kairos-kubeadm logs kubelet`.
    - name: LockHeld
      meaning: Another control plane has the turn. Only one control plane changes or restarts at a time. If that machine dies, its turn ends after a minute.
      steps:
        - Run `kairos-kubeadm status` on the machine that the message names, to see what it is doing.
        - If the message names provider-kubeadm's upgrade lock and that machine is not upgrading, run `kubectl -n kube-system delete configmap upgrade-lock`.
    - name: LookingForCluster
      meaning: The `init` machine makes sure that no cluster exists before it creates one. It keeps waiting while something answers at the endpoint, or at one of `peers`, that may be a cluster.
      steps:
        - If the message names the endpoint, check what answers at `control_plane_host`.
        - If it names another control plane whose cluster has lost its quorum, run `kairos-kubeadm recover` on that machine.
        - If you no longer need that machine's cluster, run `kairos-kubeadm reset --force` on it.
    - name: NetworkNotReady
      meaning: The machine has no route to the endpoint, or the endpoint's name does not resolve.
      steps:
        - Check the cable, `ip route` and the machine's DNS server.
        - Check `control_plane_host`. At a site with no DNS, put the name into `node.hosts`.
    - name: NotBackYet
      meaning: The machine has rebooted after `reboot`, and its Node is not Ready yet. The Node stays cordoned until it is.
      steps:
        - Run `kubectl describe node NAME` to see why the Node is not Ready.
    - name: PeersSilent
      meaning: "With `bootstrap: quorum`, the `init` machine creates a cluster only when most of the machines in `peers` say that they have none. Too few have answered."
      steps:
        - Switch on the machines that the message names. If they have a cluster, this machine joins it.
        - If they are on, check `peers`, that they have the same secrets, and that no firewall blocks the UDP port in the message.
    - name: PredecessorAlive
      meaning: The USB stick tells this spare to replace a machine that is still running.
      steps:
        - Switch that machine off. If it is not broken, pull the stick out of the spare instead.
    - name: RotationUnfinished
      meaning: The cluster's keys are being replaced. Upgrades, changed settings and new control planes wait until that has finished.
      steps:
        - If `kairos-kubeadm rotate` is no longer running, run the same command again on your workstation. It continues where it stopped.
    - name: RuntimeNotReady
      meaning: containerd does not answer yet. This is normal for a short time after a boot. If it lasts, it turns into `RuntimeFailing`.
      steps:
        - Read its log with `kairos-kubeadm logs containerd`.
    - name: ServiceNotRunning
      meaning: The service is not running on this machine. A new machine does not start it unless its cloud-config has a `cluster:` block.
      steps:
        - Run `systemctl status kairos-kubeadm` to see whether it has failed.
        - If you have put a cloud-config into `/oem` since the boot, run `kairos-kubeadm apply`.
    - name: SettingsPending
      degraded: [settings]
      meaning: The cluster's settings have changed, and have not reached every node yet. That takes a few minutes. `status --cluster` shows such a node as Waiting.
      steps:
        - Wait with `kairos-kubeadm status --cluster --wait`.
        - If a node stays behind, run `kairos-kubeadm status` on it.
    - name: SpareWaiting
      meaning: This machine is a spare. It waits for a USB stick that says which machine it is to be.
      steps:
        - On your workstation, make an update file with `kairos-kubeadm update build --site SITE --replace NAME fleet.yaml`. For machines with a serial number or MAC address in the fleet file, use `--enrol` in place of `--replace NAME`.
        - Copy it to the top of a stick with the label `K8S_UPDATE`, and plug that into the spare.
    - name: StaleNode
      meaning: The cluster still has a Ready Node with this name. If that machine was wiped or is dead, the wait ends within a minute.
      steps:
        - If it lasts, that machine is still running. Switch it off, or give one of the two machines another hostname.
    - name: Starting
      meaning: The service has just started, or is reading a new cloud-config.
      steps:
        - Wait with `kairos-kubeadm status --wait`. If it lasts, read the service's log with `kairos-kubeadm logs`.
    - name: TokenRejected
      meaning: The cluster at the endpoint does not know this machine's `cluster_token`. This is normal for a moment while a new cluster starts.
      steps:
        - Give this machine the same `cluster_token` as the control planes, and run `kairos-kubeadm apply`.
        - If the tokens are the same, check that `control_plane_host` leads to the right cluster.
    - name: TurnAwaited
      meaning: This worker waits for its turn to be drained for an upgrade or a reboot. `upgrade.maxUnavailable` sets how many workers may be out of service at once.
      steps:
        - Run `kairos-kubeadm status` on a control plane to see which worker has the turn.
        - Control planes with an older release or with provider-kubeadm grant no turns. Then remove `upgrade.maxUnavailable` for an upgrade, or use `kairos-kubeadm reboot --force`.
    - name: Unreachable
      states: [Waiting, Blocked]
      meaning: Your workstation gets no status from the machine on TCP port 9480. With `status --wait`, the state is Blocked if the machine answers but refuses the request.
      steps:
        - Check the machine's power and network. Someone at the site can read its screen, if `console` is on.
        - Check that its cloud-config has the `management` section, and that no firewall blocks the port. Behind NAT, add `--via HOST`.
        - If the request is refused, check that your secrets file or kubeconfig belongs to this cluster.
    - name: UpdateOnTrial
      meaning: This machine is in the middle of an update that the site may still roll back. The trial ends when every machine has the update and is healthy.
      steps:
        - Run `kairos-kubeadm update status` on a control plane to see how far the site has come, and what it waits for.
    - name: VIPNotReady
      degraded: [floating-address]
      meaning: This control plane cannot hold the floating address, or no control plane holds it yet. If none does for 2 minutes, this turns into `VIPNotHeld`.
      steps:
        - Read keepalived's log with `kairos-kubeadm logs vip`.
        - Check that the floating address is in the network of one of the machine's interfaces, or set `vip.interface`.

- title: Unknown
  kind: reason
  intro: Only `status --cluster` shows these, for a node whose own report is missing or cannot be trusted.
  states: [Unknown]
  topics:
    - name: EtcdSilent
      meaning: This control plane last reported Converged, but its etcd member does not answer another control plane.
      steps:
        - Check the machine's power and network. Then run `kairos-kubeadm status` on it.
    - name: NodeSilent
      meaning: The cluster no longer gets heartbeats from this node's kubelet.
      steps:
        - Check the machine's power and network. Then run `kairos-kubeadm status` on it.
        - If it is dead for good, run `kairos-kubeadm remove-node NAME` on a control plane.
    - name: NotReported
      meaning: The Node has never reported a state. It may have just joined, or may run another provider.
      steps:
        - Run `kairos-kubeadm status` on that machine.
    - name: NotStored
      failing: [api-writes]
      meaning: The API has stored no recent heartbeat of any kubelet, as when etcd is full. What the nodes have last reported may be out of date.
      steps:
        - Run `kairos-kubeadm status` on a control plane. It names the cause.

- title: Warnings of conditions
  kind: reason
  intro: These come with a condition that is degraded or unknown. They do not change the state, so the node can still be Converged.
  topics:
    - name: AddonNotReady
      degraded: [addons]
      meaning: A Deployment, StatefulSet or DaemonSet of an add-on lacks some of its pods, or has been deleted. This is normal while pods start, or wait for a worker that has not joined yet.
      steps:
        - If it lasts, run `kairos-kubeadm addons list` on a control plane, and `kubectl -n NAMESPACE describe pods`.
    - name: BackupFailed
      degraded: [backups]
      meaning: This control plane's last backup has failed. It is tried again by itself.
      steps:
        - Correct the error in the message. Then run `kairos-kubeadm backup create` to try at once.
    - name: BackupOld
      degraded: [backups]
      meaning: This control plane has no backup yet, or its next one is more than an hour late. It takes one as soon as the cluster is healthy.
      steps:
        - Solve any other problem that `kairos-kubeadm status` shows. To take a backup now, run `kairos-kubeadm backup create`.
    - name: CAExpiring
      degraded: [certificates]
      meaning: A CA of the cluster expires within a year. Control planes extend a CA by themselves if they have its key, and the workers get it from them.
      steps:
        - If it lasts, run `kairos-kubeadm status` on a control plane.
        - For an external CA, have its issuer extend it with the same key. Then install it on every node.
    - name: CertificateExpiring
      degraded: [certificates]
      meaning: A certificate is close to its end and has not been renewed. For one from an external CA, this shows in the last third of its life. For any other, it shows in the last twentieth.
      steps:
        - Renew the certificates of an external CA yourself, since the node does not have that CA's key.
        - Otherwise solve any other problem that `kairos-kubeadm status` shows, since that may hold up the renewal.
    - name: ClockSkewed
      degraded: [clock]
      meaning: This machine's clock differs by a minute or more from that of an API server.
      steps:
        - Give all machines the same time source. `timedatectl` shows whether a machine is synchronized.
    - name: DiskLow
      degraded: [disk]
      meaning: A disk that the node writes to has less than 1 GiB or less than 15% free. At 15%, the kubelet evicts pods by default.
      steps:
        - Free some space. `du -xh /usr/local | sort -h | tail` shows what fills Kairos's persistent partition.
    - name: DNSSilent
      degraded: [dns]
      meaning: The cluster's DNS does not answer a test query from this node.
      steps:
        - Check the DNS pods with `kubectl -n kube-system get pods -l k8s-app=kube-dns`.
        - If they are ready, check kube-proxy, the network plugin and the firewalls between the nodes.
    - name: EtcdFewMembers
      degraded: [etcd]
      meaning: etcd has two members, or only one although `peers` lists three or more. The failure of one control plane would stop the cluster.
      steps:
        - Have another control plane join. One that was reset joins again after `kairos-kubeadm apply`.
    - name: EtcdMemberDown
      degraded: [etcd]
      meaning: An etcd member does not work. The cluster still has quorum, and the message says how many more failures it can survive.
      steps:
        - Switch on the control plane that the message names, or run `kairos-kubeadm status` on it.
        - If it is dead for good, run `kairos-kubeadm remove-node NAME` on another control plane.
    - name: EtcdNearlyFull
      degraded: [api-writes]
      meaning: etcd has used four fifths of its size quota. At the quota it refuses every write. The control planes give unused space back by themselves.
      steps:
        - If it lasts, raise `quota-backend-bytes` in `clusterConfiguration.etcd.local.extraArgs` on each control plane, and run `kairos-kubeadm apply` on each.
    - name: ManifestMissing
      degraded: [control-plane]
      meaning: The static pod manifest of the scheduler or the controller manager is gone from this control plane.
      steps:
        - Run `kairos-kubeadm repair`, which writes it again.
        - If you run that component in another way, add its phase to kubeadm's `skipPhases`.
    - name: NodeNotReady
      degraded: [kubelet]
      meaning: The kubelet runs, but its Node is not Ready, so it gets no pods. Most often the cluster has no network plugin yet.
      steps:
        - Run `kubectl describe node NAME` to see why.
        - If the cluster has no network plugin, set `network.cni` to `flannel` or install your own.
    - name: NotApplied
      degraded: [config]
      meaning: The `cluster:` block in `/oem` has been edited, and the change has not been applied.
      steps:
        - Run `kairos-kubeadm plan` to see what would change, and then `kairos-kubeadm apply`.
    - name: NotChecked
      unknown: [config, disk, join-secrets, api-writes, etcd, dns, floating-address, addons, settings]
      shownBy: "`update inspect` without `--key`"
      meaning: The check could not be made. For a condition, the usual cause is that the node cannot read the cluster. For an update file, no key was given to check its signature.
      steps:
        - For a condition, first solve the other problems that `kairos-kubeadm status` shows.
        - For an update file, run `kairos-kubeadm update inspect --key update.pub FILE`.
    - name: NotUploaded
      degraded: [backups]
      meaning: The newest backup has not been copied to S3 yet. The copy is under way.
      steps:
        - If it lasts, check the site's connection to `backup.s3.endpoint`.
    - name: RebootNeeded
      degraded: [config]
      meaning: The cloud-config has changed outside its `cluster:` block. Kairos applies those keys only at a boot.
      steps:
        - Run `kairos-kubeadm reboot`.
    - name: SecretsStale
      degraded: [join-secrets]
      meaning: The cluster does not accept the `cluster_token` or `security.controlPlaneSecret` in this node's cloud-config. The node works, but could not join again after a reset or a wipe.
      steps:
        - Give the node the same secrets as the control planes, and run `kairos-kubeadm apply`.
        - If you have just changed the secrets on this control plane, wait. It publishes them once it is healthy.
    - name: UpdateFileNotFetched
      degraded: [update-files]
      meaning: The machine cannot read an update file from its source, which is a USB stick, a server or another machine. It tries again by itself.
      steps:
        - Run `kairos-kubeadm update status` on this machine to see the source and the error.
        - Check the stick, or the connection and the settings `update.url` or `update.s3`.
    - name: UpdateFileRefused
      degraded: [update-files]
      meaning: The machine has refused an update file, or has no space for it. Nothing has changed.
      steps:
        - Run `kairos-kubeadm update status` on this machine to see the cause and what to do about it.
    - name: UpdateRefused
      degraded: [updates]
      meaning: One of the site's machines will not install the newest update file, so the update has not begun. Nothing has changed.
      steps:
        - Run `kairos-kubeadm update status` on a control plane to see which machine refuses it, and why.
        - Correct the cause, and make a new update file with `kairos-kubeadm update build`.
    - name: UpdateUndone
      degraded: [updates]
      meaning: The newest update has failed its trial. The site is rolling it back, or has done so. The same update file is not tried again.
      steps:
        - Run `kairos-kubeadm update status` on a control plane to see what failed.
        - Correct the cause, and make a new update file with `kairos-kubeadm update build`.
    - name: UploadFailed
      degraded: [backups]
      meaning: The last copy of a backup to S3 has failed. The backup is on this control plane's disk, and the copy is tried again by itself.
      steps:
        - Check `backup.s3`, the bucket and the connection. Then run `kairos-kubeadm backup create` to try at once.

- title: Refused update files
  kind: reason
  intro: These say why a machine or a spare has not taken an update file. Nothing has changed on the machine.
  shownBy: the screen, and the JSON of `status` and `update inspect`
  topics:
    - name: Changed
      meaning: The update file is damaged, or was changed after it was signed.
      steps:
        - Copy it again from where it was built. `kairos-kubeadm update inspect --key update.pub FILE` checks a copy.
    - name: CutShort
      meaning: The end of the update file is missing. Most often the USB stick was pulled out before the copy had finished.
      steps:
        - Copy it again, and eject the stick before you pull it out.
    - name: ImageFails
      shownBy: &spare the screen of a spare, with `EnrolmentRefused`
      meaning: The spare has tried the OS image in the update file three times, and it does not install or boot.
      steps:
        - Build an update file with an OS image that works on this hardware.
    - name: NewerFormat
      meaning: A later release of kairos-kubeadm has built the update file, in a format that this release cannot read.
      steps:
        - Build it again with the release that the machines run. `kairos-kubeadm version` on a machine shows which that is.
    - name: NoFile
      shownBy: *spare
      meaning: No file at the top of the USB stick has a name that ends in `.update`.
      steps:
        - Copy the update file to the top of the stick, and not into a folder.
    - name: NoRoom
      shownBy: &transfer the screen, and the JSON of `status`
      meaning: The machine's persistent partition has too little free space for the update file or its OS image.
      steps:
        - Free some space. `du -xh /usr/local | sort -h | tail` shows what fills the partition. The machine tries again by itself, but you must repeat an `update push`.
        - Install a spare again with a larger persistent partition.
    - name: NotAnUpdate
      meaning: The file is not an update file, or the USB stick has none. An update file for spares also gets this reason if you push it to a node.
      steps:
        - Make an update file with `kairos-kubeadm update build`.
        - On a stick, put it at the top, with a name that ends in `.update`.
    - name: Older
      shownBy: *transfer
      meaning: The update file's serial number is too low. The site has already applied or rolled back that number or a higher one, or the machine holds another update file that is at least as new.
      steps:
        - Make a new update file with `kairos-kubeadm update build`. Its serial number is the current time, unless you give `--serial`.
    - name: OtherArchitecture
      shownBy: *transfer
      meaning: The update file has no OS image for this machine's CPU architecture.
      steps:
        - Run `kairos-kubeadm update build` again, with one `--image` for each architecture.
    - name: OtherFleet
      shownBy: *transfer
      meaning: The update file was built for another fleet than the one in this machine's `update.fleet`.
      steps:
        - Use an update file for this fleet. `kairos-kubeadm update inspect FILE` shows which fleet a file is for.
    - name: OtherMachine
      shownBy: *spare
      meaning: The update file has no cloud-config for this spare. It is an ordinary update, or it does not list the spare's serial number or MAC address, or it lists them for two machines.
      steps:
        - Build it with `kairos-kubeadm update build --site SITE --replace NAME fleet.yaml`, which any spare accepts.
        - Or put the serial number or MAC address from the spare's screen into the fleet file, for one machine only. Then build with `--enrol`.
    - name: OtherSpareKey
      shownBy: *spare
      meaning: The update file is encrypted to another key than the one that this spare was installed with.
      steps:
        - Run `kairos-kubeadm status` on the spare, which shows its public key. Build the update file again with `--spare-key` and that key.
    - name: TransferFailed
      shownBy: *transfer
      meaning: The machine could not read the update file from the USB stick, the server or another machine, or the server's offer is not validly signed. It tries again by itself. A download shows this from its third failure in a row.
      steps:
        - Run `kairos-kubeadm update status` on this machine to see the source and the error.
        - Try another stick, or check the connection and the settings `update.url` or `update.s3`.
    - name: TrustedBoot
      shownBy: *spare
      meaning: This spare uses trusted boot, so it cannot take an OS image from an update file.
      steps:
        - Install the spare with the site's OS image, and build the update file without `--image`.
    - name: UnfitConfig
      shownBy: *spare
      meaning: The cloud-config in the update file is not valid for this spare's OS image, or could make the spare create a second cluster.
      steps:
        - Run `kairos-kubeadm status` on the spare to see the mistake.
        - Correct the fleet file and run `kairos-kubeadm generate fleet.yaml`, or add the site's OS image with `--image`. Then build the update file again.
    - name: UnknownKey
      meaning: The update file is signed with a key that is not in this machine's `update.keys`.
      steps:
        - Build it again with `kairos-kubeadm update build --key FILE`, and a private key whose public key is in `update.keys`.
    - name: Unsigned
      meaning: The update file has no signature.
      steps:
        - Make it with `kairos-kubeadm update build`, which signs it.

- title: Only on the screen
  kind: reason
  intro: The screen's other codes are the reasons on this page.
  shownBy: the screen
  topics:
    - name: NoNetwork
      meaning: The machine has no network address. A cluster of one machine may still be Converged.
      steps:
        - Check that the network cable is plugged in at both ends, and that the switch and the router are on.
        - Check that the machine gets an address from DHCP, or has a static one.

- title: Working
  kind: reason
  intro: The service is running an action. An action that has failed shows as Waiting under the same reason, until it is tried again.
  states: [Working, Waiting]
  steps:
    - While the state is Working, do nothing. `kairos-kubeadm status --wait` waits for the end.
    - If the state is Waiting, the action has failed. Correct what `kairos-kubeadm status` shows under "Last error". `kairos-kubeadm logs` has more. The action is tried again by itself, after 2 seconds at first and after 5 minutes at most.
  topics:
    - name: AbandonUpgrade
      meaning: The node drops an upgrade that had changed nothing yet, because the previous OS image has booted again.
    - name: Adopt
      meaning: The service takes over a node that provider-kubeadm or plain kubeadm has set up, as it is.
    - name: AdoptCA
      meaning: The node takes the cluster's extended CA certificate.
    - name: AdvanceUpdate
      meaning: A control plane moves the site's update on to its next step or machine.
    - name: AnnounceAddress
      meaning: The node restarts the kubelet with its IP address, which the kubelet cannot find without a default route. Pods keep running.
    - name: ApplyAddons
      meaning: A control plane applies the manifests of new or changed add-ons.
    - name: ApplyCharts
      meaning: A control plane starts helm for new or changed charts.
    - name: ApproveServing
      meaning: A control plane approves the kubelets' serving certificates, which `kubectl logs` and `kubectl exec` need.
    - name: BeginRestore
      meaning: The control plane prepares the restore that you have asked for.
    - name: BindKubeletClient
      meaning: A control plane creates the binding `kubeadm:apiserver-kubelet-client`, which gives the API server its rights at the kubelets. An older cluster or backup lacks it.
    - name: BootstrapKubelet
      meaning: The node has the kubelet ask for a new certificate, because the old one has expired.
    - name: CertifyEndpoint
      meaning: A control plane adds a new endpoint to its API server's certificate.
    - name: ClearRuntime
      meaning: The node moves containerd's damaged database aside. Containers start again, and volumes stay.
    - name: ConfigureSite
      meaning: The node applies the machine's own settings, such as the firewall, host names and static pods.
    - name: CreateBackup
      meaning: The control plane takes the backup that you have asked for with `backup create`.
    - name: DefragmentEtcd
      meaning: The control plane gives back the unused space in its etcd member's database.
    - name: DeleteRetired
      meaning: A control plane deletes the Node of a worker that has run `retire`.
    - name: DisarmEtcd
      meaning: A control plane clears etcd's alarm CORRUPT, because the members hold the same data again.
    - name: DropBootstrapToken
      meaning: The node removes the kubelet's bootstrap token, now that the kubelet has a certificate.
    - name: DropUpdates
      meaning: The machine deletes update files that it no longer needs.
    - name: EncryptSecrets
      meaning: A control plane turns on the encryption of Secrets.
    - name: Enrol
      meaning: The spare reads its OS image and cloud-config from the USB stick.
    - name: ExamineUpdate
      meaning: The machine checks what an update file has for it.
    - name: ExtendCA
      meaning: A control plane extends the life of the cluster's CAs. Their keys stay the same.
    - name: FindPeers
      meaning: The control plane points its etcd member at other members whose IP addresses have changed.
    - name: FinishGitOps
      meaning: A control plane records the GitOps Job's result, and takes the Job's rights away.
    - name: FinishReboot
      meaning: The node uncordons itself after `reboot`.
    - name: FinishRebuild
      meaning: After `recover` or a rebuild of etcd, the control plane tells the cluster that it is the only one.
    - name: FinishReset
      meaning: The machine finishes a reset that was interrupted.
    - name: FinishRestore
      meaning: The control plane restores the cluster from a backup.
    - name: FinishRetire
      meaning: The machine finishes a `retire` that was interrupted.
    - name: FinishStage
      meaning: The node finishes one stage of `rotate`.
    - name: FollowEndpoint
      meaning: The node switches to the cluster's new endpoint.
    - name: ForgetRetired
      meaning: A control plane records that a machine which `retireAfter` had removed is back.
    - name: FreeDisk
      meaning: The node deletes older backups and snapshots, because its disk is full.
    - name: FreeEtcd
      meaning: A control plane drops old versions of objects, because etcd is full.
    - name: GrantTurns
      meaning: A control plane gives the next workers their turns to be drained.
    - name: HoldKubelet
      meaning: The control plane stops its kubelet, so that etcd does not start without this cluster's data.
    - name: ImportImages
      meaning: The machine imports archives of container images into containerd.
    - name: Init
      meaning: The `init` machine creates the cluster with `kubeadm init`.
    - name: InstallRebuilt
      meaning: The control plane moves etcd's old data aside, and puts the rebuilt data in its place.
    - name: InstallUpdate
      meaning: The machine installs the OS image or the cloud-config from an update file.
    - name: JoinControlPlane
      meaning: The machine joins the cluster as a control plane.
    - name: JoinWorker
      meaning: The machine joins the cluster as a worker.
    - name: KeepKubelet
      meaning: The node keeps a copy of the kubelet program. That copy runs after the next OS image has booted, until the node may upgrade.
    - name: KeepSpares
      meaning: The node keeps copies of its certificates, kubeconfigs and manifests, from which it can repair them.
    - name: LeaveHub
      meaning: A control plane finishes what `hub leave` has begun.
    - name: LetJoinersReport
      meaning: A control plane allows machines that are stuck in their join to report that in an event.
    - name: ListAddress
      meaning: The control plane tells etcd its member's new IP address.
    - name: MarkNode
      meaning: The node sets its labels and taints.
    - name: MendKubelet
      meaning: The node moves the kubelet's damaged files aside. The kubelet writes them again.
    - name: MoveAddress
      meaning: The control plane moves its certificates and manifests to its new IP address.
    - name: MoveEndpoint
      meaning: A control plane moves the cluster to its new endpoint.
    - name: PrepareHost
      meaning: The machine loads kernel modules, sets sysctls and turns swap off, as Kubernetes needs.
    - name: PrepareReboot
      meaning: The node takes its turn and drains itself, for the `reboot` that you have asked for.
    - name: ProveKubelet
      meaning: After an interrupted upgrade, the node checks that the new kubelet works. If it does not, the old one runs again.
    - name: PublishCA
      meaning: A control plane publishes the extended CA, for workers and for machines that join.
    - name: PublishJoinSecrets
      meaning: A control plane publishes the token and the certificates with which other machines join.
    - name: PublishVersion
      meaning: A control plane tells the nodes which Kubernetes version the oldest API server runs.
    - name: RaiseQuota
      meaning: The control plane restarts its full etcd member with the larger quota from its cloud-config.
    - name: Reboot
      meaning: The machine reboots, as you have asked with `reboot`.
    - name: RebootForUpdate
      meaning: The machine reboots to install an update, or to roll one back.
    - name: RebootToEnrol
      meaning: The spare reboots with the OS image or the cloud-config from the USB stick.
    - name: RebuildEtcd
      meaning: The only control plane rebuilds its damaged etcd, because `backup.autoRestore` is on.
    - name: Reconfigure
      meaning: The node applies changed settings. It rolls them back if they fail their trial.
    - name: RecordAddons
      meaning: A control plane records which add-ons its cloud-config has.
    - name: RecordAddresses
      meaning: The node records its own IP addresses and those of the control planes, so that it notices a change.
    - name: RecordCluster
      meaning: The control plane records its cluster's ID, so that it never serves another cluster.
    - name: RecordGitOps
      meaning: A control plane records its `gitops` settings.
    - name: RecordHubSettings
      meaning: A control plane records its `hub` settings.
    - name: RecordJoinSecrets
      meaning: A control plane records which join secrets are revoked, so that a restore does not bring them back.
    - name: RecordLineage
      meaning: The control plane records how often the cluster has been recovered or restored.
    - name: RecordSettings
      meaning: The node records the settings that it runs with, so that it notices a change.
    - name: RecordUpdate
      meaning: The machine records how far its update has come.
    - name: Recover
      meaning: The control plane makes a working cluster from its own data, as you have asked with `recover`.
    - name: RedateCertificates
      meaning: The node issues certificates again that a wrong clock had dated in the future.
    - name: RegisterWithHub
      meaning: A control plane creates or updates this cluster's entries on the hub.
    - name: RejoinEtcd
      meaning: The control plane replaces its etcd member. The new member gets its data from the others.
    - name: ReleaseEndpoint
      meaning: The control plane gives up the previous floating address, which no node uses any more.
    - name: ReleaseImages
      meaning: The machine lets the kubelet clean up container images whose archives have been removed.
    - name: ReleaseOldLock
      meaning: The control plane releases provider-kubeadm's upgrade lock.
    - name: RemoveNode
      meaning: A control plane removes a dead machine, as you have asked with `remove-node`.
    - name: RenewCertificates
      meaning: The control plane renews its certificates.
    - name: RenewHubToken
      meaning: A control plane renews the token with which the hub reaches this cluster.
    - name: Repair
      meaning: The node carries out the `repair` that you have asked for.
    - name: RepairFiles
      meaning: The node puts back files that an interrupted upgrade has damaged.
    - name: ReportUpdate
      meaning: The machine tells the site how far its update has come.
    - name: ResetNode
      meaning: The node leaves its cluster and deletes its data, as you have asked with `reset`.
    - name: ResumeInit
      meaning: The `init` machine continues a `kubeadm init` that was interrupted.
    - name: ResumeJoin
      meaning: The machine continues a join that was interrupted.
    - name: RetireFormerSelf
      meaning: A wiped machine removes its old Node and etcd member from the cluster, so that it can join again.
    - name: RetireMachine
      meaning: The machine leaves its cluster for good, as you have asked with `retire`.
    - name: RetireNode
      meaning: A control plane removes a machine that has been dead for longer than `retireAfter`.
    - name: ReturnTurn
      meaning: The worker gives its turn back, so that the next worker can be drained.
    - name: RollBack
      meaning: The node rolls back a change of settings or certificates that was interrupted. The change is then tried again.
    - name: RouteServices
      meaning: The node adds a route for the Service addresses, because the machine has no default route.
    - name: SeekUpdate
      meaning: The machine looks for a new update file, and starts to fetch it.
    - name: SetAsideState
      meaning: The node moves its damaged `state.json` aside. The service then adopts the node as it is.
    - name: SetAsideUnfinished
      meaning: The machine moves aside what an unfinished init or join has left, in order to start again.
    - name: SetResolver
      meaning: The node restarts its DNS pods, because the machine's name servers have changed.
    - name: ShareEncryptionKey
      meaning: A control plane shares the key for Secrets with the other control planes.
    - name: SpreadCA
      meaning: The node gives new CA certificates to its kubeconfigs and programs. Pods keep running.
    - name: SpreadDNS
      meaning: A control plane evicts a CoreDNS pod, so that DNS does not depend on one node.
    - name: StartGitOps
      meaning: A control plane starts the Job that applies your git repository.
    - name: StartKubelet
      meaning: The node starts the kubelet, or restarts it with new settings. Pods keep running.
    - name: StartRuntime
      meaning: The machine starts containerd, or restarts it with new settings. Containers keep running.
    - name: StartVIP
      meaning: The control plane starts keepalived, which holds the floating address.
    - name: StopVIP
      meaning: The machine stops keepalived, because it is no longer to hold a floating address.
    - name: TaintWorkers
      meaning: A control plane gives workers the taints from their cloud-configs.
    - name: TakeBackup
      meaning: The control plane takes a scheduled backup.
    - name: TakeSeat
      meaning: A machine that `retireAfter` had removed takes its place in the cluster again.
    - name: Uncordon
      meaning: The node lets pods be scheduled on it again after an upgrade.
    - name: UndoConfig
      meaning: The machine rolls back to its previous cloud-config, because the workstation has not confirmed the new one.
    - name: UndoUpdate
      meaning: The machine rolls back an update that has failed its trial.
    - name: UpgradeAddons
      meaning: A control plane upgrades CoreDNS and kube-proxy.
    - name: UpgradeControlPlane
      meaning: The control plane upgrades its components to the Kubernetes version of its OS image.
    - name: UpgradeKubelet
      meaning: The node upgrades its kubelet to the Kubernetes version of its OS image.
    - name: UploadBackup
      meaning: The control plane copies its newest backup to S3.
    - name: UseSpares
      meaning: The node replaces an empty or damaged certificate, kubeconfig or manifest with the copy that it has kept.
    - name: WriteKeys
      meaning: The node writes the keys and certificates for one stage of `rotate`.
    - name: WriteMarkers
      meaning: The node writes the marker files that keep provider-kubeadm from wiping it after a fallback.
