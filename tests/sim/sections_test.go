package sim

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/sim/disk"
)

// The scenarios of the cloud-config's other sections.

var (
	ageKey      = must(age.GenerateX25519Identity())
	ageIdentity = ageKey.String()
)

var (
	siteSections = []string{
		"node: {labels: {example.com/site: quay}, taints: [{key: example.com/slow, effect: PreferNoSchedule}], sysctls: {vm.max_map_count: 262144}, hosts: {a.example: 192.0.2.50}}",
		"firewall: {sources: [192.0.2.0/24]}", "registries: {docker.io: {mirrors: [mirror.example]}}",
	}
	workloadSections = []string{
		`addons: {manifests: {greeting: "{apiVersion: v1, kind: ConfigMap, metadata: {name: greeting}}"}}`,
		"gitops: {url: 'https://git.example/site.git'}",
	}
	s3Section  = "backup: {keep: 1, recipients: [" + ageKey.Recipient().String() + "], s3: {endpoint: 'http://" + s3Host + "', bucket: backups, accessKeyID: an-id, secretAccessKey: a-key}}"
	hubSection = "hub: {name: quay, argoCD: {}, server: 'https://" + hubHost + "', token: the-hubs-token}"
)

const (
	ownSecret    = "security: {controlPlaneSecret: only-control-planes-know-this-one}"
	vipSection   = "vip: {address: " + floating + "}"
	extraArchive = "/opt/content/images/app.tar"
	hubEntries   = "/api/v1/namespaces/argocd/secrets"
)

var (
	// The sections come, and once they have taken effect they go.
	site = scenario{
		name: "site",
		start: func(w *world) {
			h, plain := w.hosts[0], w.hosts[0].file
			h.disk.Put(extraArchive, archiveOf("example.com/app:1"))
			h.apply(plain.with(siteSections...).with("console: true"))
			w.when(func() bool {
				return h.on && h.disk.Has(paths.RunScreen) && h.firewall != "" && h.stores(extraArchive) && w.current().node(h.name).Labels["example.com/site"] != ""
			}, func() {
				h.disk.Remove(extraArchive)
				h.disk.SyncAll()
				h.apply(plain)
			})
		},
		reached: func(h *host) bool {
			own := h.world.current().node(h.name)
			return !h.disk.Has(paths.RunScreen) && !h.stores(extraArchive) && own.Labels["example.com/site"] == "" && len(own.Spec.Taints) == 0 &&
				!strings.Contains(h.firewall, "192.0.2.0") && !bytes.Contains(h.disk.Content("/etc/hosts"), []byte("a.example"))
		},
	}

	// One control plane gives the floating address up, and takes it on again.
	vip = scenario{
		name: "vip", least: 2, endpoint: floating, sections: vipSection, reached: func(h *host) bool { return !h.controlPlane || h.unit(vipUnit).pid != 0 },
		start: func(w *world) {
			h, with, without := w.hosts[1], w.hosts[1].file, w.hosts[1].file
			without.sections = strings.Replace(with.sections, vipSection, "", 1)
			h.apply(without)
			w.when(func() bool { return h.unit(vipUnit).pid == 0 }, func() { h.apply(with) })
		},
	}

	encryptLater = scenario{
		name: "encrypt-later", start: applyToControlPlanes("hardening: {profile: cis, encryptSecrets: true}", ownSecret),
		reached: func(h *host) bool {
			key := h.world.current().api.Get(secrets+"kairos-kubeadm-encryption").Text("data", "key")
			return !h.controlPlane || key != "" && regexp.MustCompile(`(?s)`+regexp.QuoteMeta(key)+`.*identity`).Match(h.disk.Content(domain.EncryptionConfig))
		},
	}

	formEncrypted = scenario{name: "form-encrypted", blank: true, start: form.start, sections: "hardening: {encryptSecrets: true}\n" + ownSecret, reached: encryptLater.reached}

	newSecrets = scenario{
		name:  "new-secrets",
		start: func(w *world) { w.eachSoon(changeSecrets) },
		reached: func(h *host) bool {
			c := h.world.current()
			return c.knowsToken(domain.Token(h.file.token).BootstrapToken()) && len(c.api.Paths("bootstrap-token-")) == 1
		},
	}

	workloads = scenario{
		name:  "workloads",
		start: applyToControlPlanes(workloadSections...),
		reached: func(h *host) bool {
			objects := h.world.current().api
			return objects.Raw("/api/v1/namespaces/default/configmaps/greeting") != nil && len(objects.Names(jobs)) == 1 && len(objects.Paths("bindings/kairos-kubeadm-gitops")) == 0
		},
	}

	// Two charts are installed. One then fails an upgrade, and must be rolled back, before it takes a good one. The other is removed.
	charts = scenario{
		name: "charts",
		start: func(w *world) {
			h, plain := w.hosts[0], w.hosts[0].file
			h.disk.Put("/oem/shop.tgz", []byte("a chart"))
			h.disk.SyncAll()
			const shop, till = "addons: {charts: {shop: {chart: /oem/shop.tgz, values: {page: %s}}%s", ", till: {chart: /oem/shop.tgz}}}"
			h.apply(plain.with(fmt.Sprintf(shop, "one", till)))
			w.when(func() bool { return runsChart(w, "shop", "page: one\n") && runsChart(w, "till", "") }, func() {
				h.apply(plain.with(fmt.Sprintf(shop, "crash", till)))
				w.when(func() bool {
					return runsChart(w, "shop", "page: one\n") && bytes.Contains(w.current().api.Raw(configMaps+"kairos-kubeadm-addons"), []byte("was rolled back"))
				}, func() { h.apply(plain.with(fmt.Sprintf(shop, "two", "}, remove: [till]}"))) })
			})
		},
		reached: func(h *host) bool {
			return runsChart(h.world, "shop", "page: two\n") && h.world.current().helmHistory("till") == nil
		},
	}

	// The only control plane that has a chart goes off in the middle of its upgrade, and comes back once another has rolled that back.
	abandonedChart = scenario{
		name: "abandoned-chart", least: 3,
		start: func(w *world) {
			h, plain := w.hosts[2], w.hosts[2].file
			h.disk.Put("/oem/shop.tgz", []byte("a chart"))
			h.disk.SyncAll()
			const shop = "addons: {charts: {shop: {chart: /oem/shop.tgz, timeout: 10s, values: {page: %s}}}}"
			h.apply(plain.with(fmt.Sprintf(shop, "one")))
			w.when(func() bool { return runsChart(w, "shop", "page: one\n") }, func() {
				h.apply(plain.with(fmt.Sprintf(shop, "two")))
				w.once(func(h *host) {
					h.switchOff(always(disk.Kept))
					w.when(func() bool { return runsChart(w, "shop", "page: one\n") }, h.boot)
				}, "after ", "helm marks a revision pending-upgrade")
			})
		},
		reached: func(h *host) bool { return runsChart(h.world, "shop", "page: two\n") },
	}

	// The cluster registers, and then `hub leave` is run while the hub is away.
	hub = scenario{
		name: "hub",
		start: func(w *world) {
			applyToControlPlanes(hubSection)(w)
			const record = configMaps + "kairos-kubeadm-hub"
			w.when(func() bool {
				return bytes.Contains(w.current().api.Raw(record), []byte(`complete\":true`)) && len(w.outside.hub.Names(hubEntries)) == 1
			}, func() {
				left := w.current().api.Get(record)
				left.Set("true", "metadata", "annotations", "kairos-kubeadm.io/left")
				fakeapi.Put(w.current().api, record, left)
			})
		},
		reached: func(h *host) bool {
			left := slices.DeleteFunc(h.world.current().api.Paths("serviceaccounts/"), func(at string) bool { return slices.Contains(kube.ControllerAccounts, path.Base(at)) })
			return len(h.world.outside.hub.Names(hubEntries)) == 0 && len(left) == 0
		},
	}

	// A backup goes to S3 on a command. Then the only control plane is lost, and comes back from there.
	offSite = scenario{name: "off-site", reached: restored, start: func(w *world) {
		first := w.hosts[0]
		earlier := first.newestBackup()
		first.apply(first.file.with(s3Section, neverFound))
		copied := func() bool { _, found := w.outside.bucket[path.Base(first.newestBackup())+".age"]; return found }
		w.when(copied, func() {
			first.insist(backupCommand, func() bool { return first.wiped || first.newestBackup() != earlier })
			w.when(func() bool { return first.newestBackup() != earlier && copied() }, func() {
				w.current().replaced = true
				first.wipe(time.Second)
				first.restore("latest")
			})
		})
	}}
)

func runsChart(w *world, release, values string) bool {
	history := w.current().helmHistory(release)
	return len(history) > 0 && history[len(history)-1].Status == "deployed" && history[len(history)-1].Values == values
}

func changeSecrets(h *host) {
	file := h.file
	if file.token = "another-simulated-cluster-token"; h.controlPlane {
		file = file.with(ownSecret)
	}
	h.apply(file)
}
