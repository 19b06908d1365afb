//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/s3server"
)

const (
	twoRings = `fleet: shops
rings: [canary, everyone]
%s
sites:
  - {name: harbour, ring: canary, machines: [{name: harbour, role: controlplane, address: %s, schedulable: true}]}
  - {name: market, ring: everyone, machines: [{name: market, role: controlplane, address: %s, schedulable: true}]}
`
	pollsBucket = `update:
  keys: [%s]
  interval: 10s
  healthTimeout: 4m
  s3: {endpoint: %q, bucket: %s, prefix: fleet, accessKeyID: %s, secretAccessKey: %s}
`
)

// TestFleet has two sites of one machine take a file from a bucket, ring by ring. The operator never reaches a machine.
func TestFleet(t *testing.T) {
	const serial, piece, fileName = 7, 1 << 20, "7.update"
	w := newWorkstation(t, firstNode, "")
	harbour, market := w.list("harbour", roleInit), w.list("market", roleInit)
	bucket, stop, err := w.lab.ServeS3(w.ctx, t.TempDir())
	w.must(err)
	defer stop()
	link, p := w.newDroppingLink(bucket, piece), w.newPublisher()
	sections, err := lab.Sections(lab.Settings, ownNetwork, fmt.Sprintf(pollsBucket, p.publicKey, link.url, s3server.Bucket, s3server.AccessKeyID, s3server.SecretAccessKey))
	w.must(err)
	shared, err := yaml.Marshal(map[string]string{"config": sections})
	w.must(err)
	w.must(os.WriteFile(w.path("fleet.yaml"), fmt.Appendf(nil, twoRings, shared, harbour.Address, market.Address), 0o600))
	w.succeed("generate fleet.yaml")
	w.equal("the sites that have never reported", strings.Count(w.exits(1, "fleet status").out, "NeverReported"), 2)
	promote := "fleet promote --key " + p.secretKey + " " + p.build(updateFile{
		serial: serial, images: []lab.Image{{Kubernetes: current, Version: "v2"}}, packing: lab.Packing{Padding: 3 * piece},
	})

	for _, n := range w.listed {
		n.Image.Version = "v1"
		w.must(n.WriteCloudConfig(w.read("sites/" + n.Name + "/cloud-configs/" + n.Name + ".yaml")))
		w.must(n.RestartByItself())
	}
	w.powerOn(harbour, market)
	w.settle(harbour)
	w.settle(market)
	w.waitFleet("harbour Well v1 0, market Well v1 0")

	w.contains("the first offer", w.succeed(promote), "offered to the ring canary")
	w.contains("the second offer", w.exits(1, promote).said, "not offered to the ring everyone", "harbour: ")
	w.must(w.lab.WaitEvery(w.ctx, "the second ring can be offered the file", 2*long, 3*time.Second, func() error {
		if len(link.offsets(market, fileName)) > 0 {
			return lab.Fatal(errors.New("market has asked for the file before its turn"))
		}
		out, err := w.command(w.ctx, strings.Fields(promote)...).CombinedOutput()
		if err == nil {
			return nil
		} else if err = fmt.Errorf("%w: %s", err, out); strings.Contains(string(out), "UpdateFailed") {
			return lab.Fatal(err)
		}
		return err
	}))
	first, err := harbour.update()
	w.must(err)
	w.equal("the update at harbour when market was offered it", fmt.Sprint(first.State, " ", first.Applied, " ", first.Image), "Applied 7 v2")
	w.equal("the boots of market by then", market.bootedImages(), "v1")
	w.equal("how often market has found no offer, and asked again", len(link.offsets(market, "everyone.json")) > 1, true)

	market.waitUpdate(serial, "Applied")
	w.waitFleet("harbour Well v2 7, market Well v2 7")
	for _, n := range w.listed {
		w.equal("the boots of "+n.Name, n.bootedImages(), "v1, v2")
		// No answer has more than a piece, and no download begins again.
		if from := link.offsets(n, fileName); len(from) < 4 || !slices.IsSorted(from) || from[1] == 0 {
			t.Fatalf("%s has asked for the file from the bytes %v", n.Name, from)
		}
	}
	table := w.succeed("fleet status")
	w.lab.Logf("%s", table)
	w.contains("the table", strings.Join(strings.Fields(table), " "),
		"harbour canary Well v"+current+" v2 Applied 7", "market everyone Well v"+current+" v2 Applied 7", "Ring everyone: offered 7, applied at 1 of 1.", "Well: 2 of 2 sites.")
	w.contains("the page", w.succeed("fleet status -o html"), ">harbour</th>", ">market</th>", "<td>Applied 7</td>")
	w.contains("a third offer", w.succeed(promote), "Every ring")
}

// waitFleet waits until `fleet status` has these sites, each with its state, its image and the file that it has applied.
func (w *workstation) waitFleet(want string) {
	w.t.Helper()
	w.wait("the fleet is "+want, long, func() error {
		out, runErr := w.command(w.ctx, "fleet", "status", "-o", "json").CombinedOutput()
		var view struct {
			Sites []struct {
				Name, State string
				Report      struct {
					Image                         string
					Update                        updateStatus
					LastBackup, CertificateExpiry time.Time
				}
			}
		}
		if err := errors.Join(runErr, json.Unmarshal(out, &view)); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		var sites []string
		for _, s := range view.Sites {
			if s.Report.LastBackup.IsZero() || s.Report.CertificateExpiry.Before(time.Now()) {
				return fmt.Errorf("%s tells of no backup, or of no certificate that lasts: %s", s.Name, out)
			}
			sites = append(sites, fmt.Sprint(s.Name, " ", s.State, " ", s.Report.Image, " ", s.Report.Update.Applied))
		}
		if strings.Join(sites, ", ") != want {
			return fmt.Errorf("it is %s", out)
		}
		return nil
	})
}
