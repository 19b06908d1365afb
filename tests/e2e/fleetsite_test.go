//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"filippo.io/age"
	"gopkg.in/yaml.v3"

	"kairos-kubeadm/tests/lab"
)

const twoSiteFleet = `fleet: shops
recipients: [%s]
%s
sites:
  - name: quay
    endpoint: %s
    machines:
      - {name: cp1, role: controlplane, address: %s}
      - {name: till, role: worker, address: %s, config: {node: {labels: {shelf: %s}}}}
  - name: elsewhere
    machines: [{name: cp1, role: controlplane, address: %[4]s, schedulable: true}]
`

// TestFleetSite runs one site of a fleet, whose CA is ECDSA and whose secrets are never on the workstation's disk unencrypted.
func TestFleetSite(t *testing.T) {
	w := newWorkstation(t, firstNode, "")
	cp, till := w.list("cp1", roleInit), w.list("till", roleWorker)
	identity, err := age.GenerateX25519Identity()
	w.must(err)
	w.must(os.WriteFile(w.path("me.key"), []byte(identity.String()), 0o600))
	save := func(shelf string) {
		sections, err := lab.Sections(lab.Settings, ownNetwork)
		w.must(err)
		shared, err := yaml.Marshal(map[string]string{"config": sections})
		w.must(err)
		w.must(os.WriteFile(w.path("fleet.yaml"), fmt.Appendf(nil, twoSiteFleet, identity.Recipient(), shared, w.endpoint, cp.Address, till.Address, shelf), 0o600))
	}
	const me, quay = " --secrets-identity me.key", " --site quay --secrets-identity me.key"
	converge := func() {
		w.until("the site has converged", 2*long, func() error {
			out, err := w.command(w.ctx, strings.Fields("status --all"+quay)...).CombinedOutput()
			if err != nil || strings.Count(string(out), "Converged") < 2 {
				return errors.Join(err, errors.New(string(out)))
			}
			return nil
		})
		w.admin, err = w.lab.API(w.succeed("kubeconfig"+quay), w.endpoint)
		w.must(err)
		w.must(w.admin.Get(w.ctx, "/api/v1/nodes/till", nil))
	}

	save("low")
	w.succeed("generate fleet.yaml")
	for _, n := range w.listed {
		w.must(n.WriteCloudConfig(w.read("sites/quay/cloud-configs/" + n.Name + ".yaml")))
	}
	w.powerOn(cp, till)
	converge()
	w.contains("the CA's key", cp.sh("head -1 /etc/kubernetes/pki/ca.key"), "EC PRIVATE KEY")
	w.exits(1, "status --all --site elsewhere"+me)

	save("high")
	w.succeed("apply fleet.yaml --yes" + quay)
	w.contains("the worker's file", w.files(till), "shelf: high")

	recorded := w.read("sites/quay/ca-hashes")
	interrupted := w.start("rotate --yes --ca --join-secrets" + quay)
	interrupted.awaitWords("Stage 2 of")
	interrupted.kill()
	interrupted.wait()
	w.contains("the unfinished rotation", w.read("sites/quay/secrets.yaml.rotation"), "BEGIN AGE ENCRYPTED FILE")
	w.succeed("rotate" + quay)
	converge()

	entries, err := os.ReadDir(w.path("sites/quay"))
	w.must(err)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "secrets") {
			w.contains(entry.Name(), w.read("sites/quay/"+entry.Name()), "BEGIN AGE ENCRYPTED FILE")
		}
	}
	_, hash, _ := strings.Cut(strings.TrimSpace(w.read("sites/quay/ca-hashes")), "\n")
	w.equal("the record has the former CA", strings.Contains(recorded, hash), false)
	w.contains("the worker's file", w.files(till), hash)
	w.contains("generate afterwards", w.succeed("generate fleet.yaml"+me), "2 unchanged", "1 unchanged")
}
