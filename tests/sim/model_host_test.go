package sim

import (
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/memo"
	"kairos-kubeadm/stages"
	"kairos-kubeadm/tests/sim/disk"
)

// host is a machine with its kubelet and static pods, which run whether or not the service does.
type host struct {
	world    *world
	index    int
	name, ip string
	// controlPlane is the operator's intention, whatever the file says now.
	controlPlane bool
	image        image
	slots        slots
	// provenImage is the newest sound one that it has booted, and stick the file on its USB stick.
	provenImage image
	stick       []byte
	// file is the cloud-config in /oem.
	file cloudConfig

	booted time.Time
	disk   *disk.Disk
	free   int64
	// images are containerd's, which are on the disk too.
	images map[string]bool

	on, wiped bool
	// retired says that the operator has given it up.
	retired bool
	// reboots counts those that the product has ordered, the last at shutDownAt.
	reboots    int
	shutDownAt time.Time
	// side is the part of a divided network that it is in.
	side int
	// Until flakyUntil, some of the probes in flaky fail.
	flaky      probe
	flakyUntil time.Time
	unreadable string
	// Until frozenUntil, the service gets no time to run.
	frozenUntil time.Time

	units       map[string]*unit
	processes   []*process
	locks       []*lock
	sockets     map[string]*socket
	mounts      []string
	temporaries int
	// forwards is where connections to the API's port are passed on to, or nil.
	forwards *host
	// reserver keeps that port from the API server, for as long as it lives.
	reserver *process
	firewall string
	// redirects are nftables', by host:port. hearer answers the datagrams to the host.
	redirects map[string]string
	hearer    *hearer
	// bare says that it has no default route, and no name server. routes are those that were added.
	bare   bool
	routes []netip.Prefix
	// Until stalledUntil etcd waits for its disk. dying is what its next runs die with, once each.
	stalledUntil time.Time
	dying        []string
	// etcdNeeds is a flag without which etcd works, but keeps the API server out.
	etcdNeeds string
	// etcdRunsOnlyWith is one without which it exits.
	etcdRunsOnlyWith string
	// slowToEnd has the kubelet end a replaced etcd only when that has lingered for a while.
	slowToEnd bool
	// requests counts its reads of the cluster's objects.
	requests int

	// kubelet is the version that runs, or zero.
	kubelet domain.Version
	// kubeletIP is the address that it has been told, if any.
	kubeletIP string
	// credentials are those that it has started with.
	credentials kubeconfig
	pods        [4]container
}

func (h *host) clone(w *world) *host {
	twin := *h
	twin.world, twin.disk, twin.images, twin.processes, twin.locks = w, h.disk.Clone(), maps.Clone(h.images), nil, nil
	twin.units, twin.sockets, twin.hearer = map[string]*unit{}, map[string]*socket{}, nil
	for name, u := range h.units {
		if name != serviceUnit {
			twin.units[name] = &unit{wanted: u.wanted, pid: u.pid, restarts: u.restarts}
		}
	}
	return &twin
}

func (h *host) reaches(other *host) bool {
	return other.on && h.side == other.side && (h == other || !h.suffers(h.image, hasNoNetwork) && !other.suffers(other.image, hasNoNetwork))
}

func (h *host) apiAddress() string { return h.ip + ":6443" }

// ephemeral is what Kairos does not persist, as far as anything here writes to it.
var ephemeral = []string{"/run", "/proc", "/usr/bin", "/usr/share", "/etc/hosts", "/etc/containerd", resolver}

const resolver = "/etc/resolv.conf"

var kernelFiles = map[string]string{
	"/proc/filesystems": "nodev\toverlay\n", "/proc/swaps": "Filename\n", "/proc/sys/net/ipv4/ip_forward": "0", "/proc/sys/vm/max_map_count": "65530",
	"/sys/fs/cgroup/cgroup.controllers": "cpu cpuset memory pids",
}

// boot does what Kairos and the plugin's stages do.
func (h *host) boot() {
	if h.on || h.retired {
		return
	}
	if h.hasSlots() {
		h.chooseImage()
	}
	h.world.log(h.name, strings.TrimSpace("boots "+h.image.String()+" "+h.image.release))
	h.on, h.units, h.sockets, h.mounts, h.firewall = true, map[string]*unit{}, map[string]*socket{}, nil, ""
	for _, path := range ephemeral {
		h.disk.Remove(path)
	}
	h.disk.SyncAll()
	for path, content := range kernelFiles {
		h.disk.Put(path, []byte(content))
	}
	h.booted, h.redirects, h.routes = time.Now(), nil, nil
	if !h.bare {
		h.disk.Put(resolver, []byte("nameserver 192.0.2.53\n"))
	}
	if h.image.install(h.disk); h.hasSlots() {
		h.describeBoot()
	}
	var member bool
	h.spawn("agent.boot", func(_ context.Context, p *process) error { member = isMember(p); return nil }, func(error) {
		for _, file := range must(stages.Files(h.desired(member))) {
			h.disk.Put(file.Path, []byte(file.Content))
		}
		if member {
			h.startUnit(containerdUnit)
			h.startUnit(kubeletUnit)
		}
		h.startUnit(serviceUnit)
	})
}

func (h *host) killAll() {
	for len(h.processes) > 0 {
		h.processes[0].kill()
	}
}

func (h *host) tick() {
	if h.on && h.kubeletRuns() {
		h.syncPods()
		h.reportNode()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// parsed is a parser for the model's own reading of files, which gives the zero value for one that is missing or torn.
func parsed[T any](parse func([]byte) (T, error)) func([]byte) T {
	remembered := memo.Of(parse)
	return func(content []byte) (value T) {
		if len(content) > 0 {
			value, _ = remembered(content)
		}
		return value
	}
}

func fromJSON[T any](content []byte) (value *T, err error) {
	value = new(T)
	if err := json.Unmarshal(content, value); err != nil {
		return nil, err
	}
	return value, nil
}
