package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/workstation/generate"
	"kairos-kubeadm/internal/workstation/inventory"
)

const twoShops = `fleet: shops
rings: [canary, everyone]
config:
  update:
    keys: [RWRWmE90KypW0ebdoCsiLJl9M0aZMsYOPMNXnwATh50QXoMESC2vFrNb]
    window: {start: "01:00", end: "05:00", timeZone: Europe/Berlin}
cloudConfig: {install: {nousers: true}}
sites:
  - name: harbour
    ring: canary
    machines:
      - {name: cp1, role: controlplane, address: 192.0.2.11, serial: PF3K2A71}
      - {name: till, role: worker, mac: 52-54-00-AB-CD-EF}
  - name: lisbon
    ring: everyone
    config: {update: {window: {timeZone: Europe/Lisbon}}}
    machines:
      - {name: cp1, role: controlplane, address: 192.0.2.11, schedulable: true}
`

var forAnyVersion = Options{Version: func(inventory.Cluster) domain.Version { return domain.Version{Major: 1, Minor: 34, Patch: 3} }}

func generateFrom(text string) Report {
	f := Parse(DefaultPath, []byte(text))
	return f.Generate(f.Sites, forAnyVersion)
}

func TestAMistakeIsNamedOnceWithItsLineKeyAndFix(t *testing.T) {
	for _, tt := range []struct {
		old, with, want string
		// written is the site that the mistake does not concern.
		written string
	}{
		{"fleet: shops", "fleet: my shops", "1: fleet: missing, or not a plain name; use up to 63", ""},
		{"rings:", "ringz:", "2: ringz: unknown key; did you mean rings?", ""},
		{"everyone]", "everyone, Canary]", "2: rings: canary is listed twice; keep one", ""},
		{"sites:", "recipients: [age1nonsense]\nsites:", "8: recipients: ", ""},
		{"keys: [RWRW", "keys: [", "5: config.update.keys: it is not a minisign public key; write the public key itself", ""},
		{`end: "05:00"`, `end: "25:00"`, "6: config.update.window.end: ", ""},
		{"name: lisbon", "name: Harbour", "14: harbour: the site on line 9 has this name too; give each site its own", ""},
		{"name: lisbon", "name: ../lisbon", "14: name: missing, or not a plain name", ""},
		{"name: lisbon", "name: ..", "14: name: missing, or not a plain name", ""},
		{"  - name: lisbon", "  - faro\n  - name: lisbon", "14: sites: wrong type: a site is not a mapping", ""},
		{"ring: everyone", "ring: all", "15: ring: missing, or not among the fleet's rings; write one of canary", "harbour"},
		{"    ring: everyone\n", "", "14: ring: missing", "harbour"},
		{"Europe/Lisbon", "Europe/Lisboa", "16: config.update.window.timeZone: ", "harbour"},
		{"schedulable: true", "serial: pf3k2a71, schedulable: true", "18: cp1: it has the same serial as cp1 on line 12; give each machine its own", "harbour"},
		{"schedulable: true", "mac: '52:54:00:ab:cd:ef', schedulable: true", "18: cp1: it has the same mac as till on line 13", "harbour"},
		{"PF3K2A71", "To Be Filled By O.E.M.", "12: serial: many machines show this in place of a serial number; give its mac instead", "lisbon"},
		{"52-54-00-AB-CD-EF", "52-54-00", "13: mac: this is not the MAC address of a machine", "lisbon"},
		{"nousers: true}}", "nousers: true}}\n#" + strings.Repeat("x", reading.MaxSize), "1: the file is larger than 4 MiB; move", ""},
	} {
		t.Run(tt.want, func(t *testing.T) {
			t.Chdir(t.TempDir())
			problems := generateFrom(strings.Replace(twoShops, tt.old, tt.with, 1)).Problems
			if len(problems) != 1 || !strings.HasPrefix(problems[0].String(), "fleet.yaml:"+tt.want) || problems[0].Fix == "" {
				t.Errorf("got %v", problems)
			}
			var want []string
			if tt.written != "" {
				want = []string{"sites/" + tt.written}
			}
			if got, _ := filepath.Glob("*/*"); !slices.Equal(got, want) {
				t.Errorf("it has made %v", got)
			}
		})
	}
}

func TestEachSiteHasItsOwnSecretsAndItsSettingsOverTheShared(t *testing.T) {
	t.Chdir(t.TempDir())
	f := Parse(DefaultPath, []byte(twoShops))
	var got []string
	for _, site := range f.Validate(f.Sites, forAnyVersion).Outcomes {
		for _, file := range site.Files {
			u := file.Config.Update
			got = append(got, fmt.Sprint(file.Name, " ", u.Fleet, " ", u.Site, " ", u.Ring, " ", u.Window.TimeZone, " ", file.MAC))
		}
	}
	if want := []string{"cp1 shops harbour canary Europe/Berlin ", "till shops harbour canary Europe/Berlin 52:54:00:ab:cd:ef", "cp1 shops lisbon everyone Europe/Lisbon "}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("Validate has written %v", left)
	}

	generateFrom(twoShops)
	owners := map[string]string{}
	for _, site := range Parse(DefaultPath, []byte(twoShops)).Sites {
		secrets, err := generate.ReadSecrets(site.SecretsPath, nil)
		if err != nil || len(site.CAHashes) != 1 {
			t.Fatal(err, site.CAHashes)
		}
		for _, secret := range []string{string(secrets.Token), string(secrets.ControlPlaneSecret), string(secrets.CA.Key), site.CAHashes[0]} {
			if owners[secret] != "" {
				t.Errorf("%s shares a secret with %s", site.Name, owners[secret])
			}
			owners[secret] = site.Name
		}
	}
}

func TestTheSameFleetWrittenAnotherWayChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	generateFrom(twoShops)
	harbour, lisbon := strings.Index(twoShops, "  - name: harbour"), strings.Index(twoShops, "  - name: lisbon")
	windows := "\ufeff" + strings.ReplaceAll(twoShops, "\n", "\r\n")
	var wide []byte
	for _, r := range windows {
		wide = append(wide, byte(r), byte(r>>8))
	}
	for name, text := range map[string]string{
		"again": twoShops, "BOM and CRLF": windows, "UTF-16": string(wide),
		"sites reordered": twoShops[:harbour] + twoShops[lisbon:] + twoShops[harbour:lisbon],
		"capitals":        strings.NewReplacer("shops", "Shops", "harbour", "Harbour", "canary", "CANARY").Replace(twoShops),
	} {
		report := generateFrom(text)
		if !inventory.IsFleetFile([]byte(text)) || len(report.Problems)+len(report.Warnings) > 0 || len(report.Outcomes) != 2 {
			t.Errorf("%s: %v %v", name, report.Problems, report.Warnings)
		}
		for _, site := range report.Outcomes {
			if site.NewSecrets || len(site.Files) == 0 || slices.ContainsFunc(site.Files, func(f generate.File) bool { return f.Change != generate.Unchanged }) {
				t.Errorf("%s: %s has changed", name, site.Name)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(twoShops)
	f.Add("fleet: a\nconfig: {update: {keys: !env A}}\nsites:\n- &s {name: a, machines: [{name: a, role: init, config: {x: !secret b}}]}\n- {<<: *s, name: b}")
	path := filepath.Join(f.TempDir(), DefaultPath)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "inventory") {
			return // That key names a file of this machine.
		}
		fleet := Parse(path, []byte(text))
		if len(fleet.Problems) == 0 && len(fleet.Sites) == 0 {
			t.Error("it has neither sites nor problems")
		}
		for _, site := range fleet.Sites {
			for _, m := range site.Machines {
				if way, _ := filepath.Rel(fleet.sitesDir(), m.File); len(site.Problems) == 0 && (!filepath.IsLocal(way) || strings.Count(way, "/") != 2) {
					t.Errorf("%q of %q would be written to %s", m.Name, site.Name, m.File)
				}
			}
		}
		for _, p := range fleet.Validate(fleet.Sites, forAnyVersion).Problems {
			if p.Fix == "" {
				t.Errorf("%v has no fix", p)
			}
		}
	})
}
