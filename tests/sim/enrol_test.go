package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/stick"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/tests/sim/disk"
)

const spareSerial, spareMAC = "pf3k 2a71", "52:54:00:12:34:56"

var (
	spareKey    = must(age.GenerateX25519Identity())
	spareConfig = fmt.Sprintf("#cloud-config\ncluster:\n  config: |\n    update: {keys: [%q], fleet: shops, spareKey: %s}\n", updateKey.String(), spareKey)
	mediumImage = image{version: domain.Version{Major: 1, Minor: 32, Patch: 5}, release: "medium"}
)

// enrolment is a file for a spare. Without a mark it is a replacement.
type enrolment struct {
	mark  updatefile.Mark
	image image
	// section is added to the cloud-config. fleet and key are the spare's unless they are set.
	section, fleet string
	key            *age.X25519Recipient
}

// file makes a spare what h is.
func (e enrolment) file(h *host) []byte {
	var sealed, file bytes.Buffer
	sealer, text := updatefile.NewSealer(&sealed), h.file.with(e.section).text()
	entry := updatefile.Enrolment{Site: "quay", Name: h.name, Replaces: e.mark == "", CloudConfig: text}
	must(0, cmp.Or(sealer.AddSpare(entry, cmp.Or(e.key, spareKey.Recipient()), cmp.Or(e.mark, updatefile.AnySpare)), sealer.Close()))
	contents := updatefile.Contents{Fleet: cmp.Or(e.fleet, "shops"), Serial: 1, Created: imageDate, Enrols: true, Configs: bytes.NewReader(sealed.Bytes())}
	if e.image != (image{}) {
		contents.Images = []updatefile.ImageSource{{
			Image: updatefile.Image{Arch: runtime.GOARCH, Version: e.image.release, Kubernetes: e.image.version}, Archive: bytes.NewReader(e.image.archive()),
		}}
	}
	must(updatefile.Write(&file, updateSecret, contents))
	first, _ := builtFiles.LoadOrStore(fmt.Sprintf("%#v %s %s", e, h.name, text), file.Bytes())
	return first.([]byte)
}

// swapForSpare puts a blank machine with this image into the host's place.
func (h *host) swapForSpare(installed image) {
	h.wipe(5 * time.Second)
	// No silence excuses a second cluster now.
	h.wiped, h.slots = false, slots{active: installed}
	h.disk.Put(oemFile, []byte(spareConfig))
	h.disk.Put("/sys/class/dmi/id/product_serial", []byte(spareSerial+"\n"))
	h.disk.Put("/sys/class/net/eth0/address", []byte(spareMAC+"\n"))
	h.disk.SyncAll()
}

func (h *host) plug(file []byte) {
	h.stick = file
	h.disk.Put(stick.Device, nil).SetModified(time.Now())
}

func (h *host) isSpare() bool { return string(h.disk.Content(oemFile)) == spareConfig }

func (h *host) says(reason api.Reason) bool {
	return h.on && h.status() != nil && h.status().Reason == reason
}

// of has a spare take the place of the host with this index.
func (e enrolment) of(name string, index int) scenario {
	return scenario{
		name: name, noWipes: true,
		start: func(w *world) {
			h := w.hosts[index]
			h.swapForSpare(map[bool]image{true: installedImage, false: mediumImage}[e.image == image{}])
			h.plug(e.file(h))
		},
		reached: func(h *host) bool {
			return h.index != index || h.keeps(installedImage) && !h.isSpare() && !h.disk.Has(paths.StateDir+"/enrol") && h.status().Spare == nil
		},
	}
}

var enrolTests = []crashTest{
	{enrolment{mark: updatefile.ByMAC(spareMAC), image: installedImage}.of("enrol", 1), size{1, 1}, alone},
	{enrolment{}.of("replace-init", 0), size{3, 0}, alone},
}

func (w *world) mustSee(what string, limit time.Duration, holds func() bool) {
	if !w.waitUntil(limit, holds) {
		w.locked(func() { w.violate(converges, "it has not come that %s", what) })
	}
}

func TestASpareSaysWhatItWaitsForAndThenEnrols(t *testing.T) {
	t.Parallel()
	e := enrolment{mark: updatefile.BySerial(strings.ToUpper(spareSerial))}
	w := play(t, scenario{}, size{1, 1}, 1, func(w *world) {
		h := w.hosts[1]
		w.locked(func() { h.swapForSpare(installedImage) })
		w.mustSee("it names its serial number and MAC address", time.Minute, func() bool {
			return h.says("SpareWaiting") && strings.Contains(h.status().Message, spareSerial) && strings.Contains(h.status().Message, spareMAC)
		})
		w.locked(func() { h.plug(e.file(h)) })
		w.settle(e.of("", 1), 0)
		w.mustSee("it has the file's cloud-config after one reboot", time.Minute, func() bool { return h.holds(h.file) && h.reboots == 1 })
	})
	mustHold(t, w, "a spare without a stick")
}

func TestASpareRefusesAStickAndTakesTheNext(t *testing.T) {
	t.Parallel()
	good, other := enrolment{image: installedImage}, must(age.GenerateX25519Identity())
	for _, c := range []struct {
		refusal api.Reason
		says    string
		file    func(*host) []byte
		reboots int
	}{
		{"OtherMachine", "serial number or MAC", enrolment{mark: updatefile.BySerial("another")}.file, 0},
		{"OtherMachine", "--enrol or --replace", func(h *host) []byte { return update{images: []image{installedImage}}.file(h.world, 1) }, 0},
		{"OtherFleet", "ships", enrolment{fleet: "ships"}.file, 0},
		{"OtherSpareKey", spareKey.Recipient().String(), enrolment{key: other.Recipient()}.file, 0},
		{"CutShort", "cut short", func(h *host) []byte { file := good.file(h); return file[:len(file)-1500] }, 0},
		{"Changed", "changed", func(h *host) []byte {
			return bytes.Replace(good.file(h), installedImage.archive(), []byte("1.33.4 v9  "), 1)
		}, 0},
		{"UnfitConfig", "mistake", enrolment{section: "mistake: true"}.file, 0},
		{"ImageFails", "did not boot", enrolment{image: patchedImage.with(doesNotBoot, "worker1")}.file, 3},
		{"ImageFails", "no space left", enrolment{image: patchedImage.with(doesNotInstall, "worker1")}.file, 3},
	} {
		w := play(t, scenario{}, size{1, 1}, 1, func(w *world) {
			h := w.hosts[1]
			w.locked(func() { h.swapForSpare(mediumImage); h.plug(c.file(h)) })
			time.Sleep(10 * time.Minute)
			w.mustSee("it refuses, and is as it was", time.Minute, func() bool {
				return h.says("EnrolmentRefused") && h.status().Spare.Refusal == c.refusal && strings.Contains(h.status().Message, c.says) &&
					h.isSpare() && h.image == mediumImage && h.reboots == c.reboots
			})
			w.locked(func() { h.plug(good.file(h)) })
			w.settle(good.of("", 1), 0)
		})
		mustHold(t, w, string(c.refusal)+": "+c.says)
	}
}

func TestASpareWaitsUntilItsPredecessorIsOff(t *testing.T) {
	t.Parallel()
	w := play(t, scenario{}, size{1, 2}, 1, func(w *world) {
		former, spare := w.hosts[1], w.hosts[2]
		w.locked(func() {
			spare.swapForSpare(installedImage)
			spare.plug(enrolment{section: "node: {ranges: [" + former.ip + "/32]}"}.file(former))
		})
		time.Sleep(10 * time.Minute)
		w.mustSee("it waits", time.Minute, func() bool { return spare.says("PredecessorAlive") && spare.isSpare() })
		w.locked(func() { former.switchOff(always(disk.Kept)) })
		w.mustSee("it has a cloud-config that fits its own address", 2*time.Minute, func() bool {
			cluster := spare.desired(false).Cluster
			return cluster != nil && fmt.Sprint(cluster.Node.Ranges) == "[192.0.2.0/24]"
		})
	})
	mustHold(t, w, "a predecessor that runs")
}

func TestTheInitMachinesReplacementFoundsNoCluster(t *testing.T) {
	t.Parallel()
	sc := enrolment{}.of("", 0)
	mustHold(t, run(t, sc, size{3, 0}, 1, func(w *world) time.Duration {
		w.hosts[0].partition(1, 20*time.Minute)
		return 20 * time.Minute
	}), "a replacement that is cut off")
}

func TestAMemberWithASparesFileDoesNotEnrol(t *testing.T) {
	t.Parallel()
	w := play(t, scenario{}, size{1, 1}, 1, func(w *world) {
		h := w.hosts[0]
		w.locked(func() {
			h.disk.Put(oemFile, []byte(spareConfig))
			h.plug(enrolment{}.file(w.hosts[1]))
			h.reboot(h.image)
		})
		time.Sleep(10 * time.Minute)
		w.settle(scenario{blocked: []api.Reason{api.ConfigMissing}}, 0)
		w.mustSee("it has left the stick alone", time.Minute, func() bool { return h.says(api.ConfigMissing) && h.isSpare() && h.reboots == 0 })
	})
	mustHold(t, w, "a member with a spare's file")
}
