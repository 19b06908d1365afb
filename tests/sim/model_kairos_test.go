package sim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kairos"
	"kairos-kubeadm/internal/driver/stick"
	"kairos-kubeadm/tests/fakeapi"
)

// flaw is what is wrong with an OS image.
type flaw string

const (
	doesNotBoot    flaw = "does-not-boot"
	hasNoNetwork   flaw = "has-no-network"
	breaksWorkload flaw = "breaks-the-workload"
	doesNotInstall flaw = "does-not-install"
	cannotUpgrade  flaw = "cannot-upgrade"
)

// slots are Kairos's state partition and GRUB. A host has them only in a scenario of updates.
type slots struct {
	active, passive image
	// selected has the next boot be from passive, unless GRUB is deaf to that.
	selected, deaf bool
	fromPassive    bool
	bootID         string
}

func (h *host) hasSlots() bool { return h.slots != slots{} }

// archive stands for the image's own.
func (i image) archive() []byte {
	return fmt.Appendf(nil, "%s %s %s %s", i.version, i.release, i.flaw, i.flawedOn)
}

func imageIn(archive []byte) (image, error) {
	fields := strings.Split(string(archive), " ")
	if len(fields) != 4 {
		return image{}, errors.New("the archive is damaged")
	}
	version, err := domain.ParseVersion(fields[0])
	return image{version: version, release: fields[1], flaw: flaw(fields[2]), flawedOn: fields[3]}, err
}

func (h *host) suffers(i image, f flaw) bool { return i.flaw == f && i.flawedOn == h.name }

// chooseImage is GRUB.
func (h *host) chooseImage() {
	s := &h.slots
	s.fromPassive = s.selected && !s.deaf || s.active == image{} || h.suffers(s.active, doesNotBoot)
	if h.image, s.selected = s.active, false; s.fromPassive {
		h.image = s.passive
	}
}

// describeBoot writes what the kernel and Kairos say of a boot.
func (h *host) describeBoot() {
	h.slots.bootID = fmt.Sprint("boot-", h.world.next())
	h.disk.Put("/proc/sys/kernel/random/boot_id", []byte(h.slots.bootID))
	h.disk.Put(paths.KairosRelease, []byte("KAIROS_VERSION="+h.image.release+"\n"))
	h.disk.Put("/usr/bin/"+kairos.AgentProgram, nil)
	if h.slots.fromPassive {
		h.disk.Put("/run/cos/passive_mode", nil)
	}
	if h.stick != nil {
		h.disk.Put(stick.Device, nil)
	}
}

// kairosAgent has each of its renames on the disk before the next.
func (p programs) kairosAgent(ctx context.Context, line string) error {
	if line == "bootentry --select fallback" {
		return p.change(ctx, "select the fallback", time.Second, func() error { p.slots.selected = true; return nil })
	}
	var transition image
	if err := p.ask(ctx, "deploy", 20*time.Second, func() (err error) {
		if archive, isArchive := strings.CutPrefix(line, "upgrade --source ocifile:"); isArchive {
			transition, err = imageIn(p.disk.Content(archive))
		} else if transition = p.slots.passive; line != "upgrade --source file:"+kairos.PassiveImage || transition == (image{}) {
			err = errors.New("there is no such source")
		}
		if p.suffers(transition, doesNotInstall) {
			err = errors.New("no space left on device")
		}
		return err
	}); err != nil {
		return err
	}
	var fromPassive bool
	if p.world.locked(func() { fromPassive = p.slots.fromPassive }); !fromPassive {
		if err := p.change(ctx, "make the active image passive", time.Second, func() error {
			if p.slots.active == (image{}) {
				return errors.New("there is no active image")
			}
			p.slots.passive, p.slots.active = p.slots.active, image{}
			return nil
		}); err != nil {
			return err
		}
	}
	return p.change(ctx, "make the new image active", time.Second, func() error { p.slots.active = transition; return nil })
}

// mountStick shows its one file at a directory, until that is unmounted.
func (p programs) mountStick(ctx context.Context, dir string) error {
	return p.ask(ctx, "mount", time.Second, func() error {
		return p.effectOf(p.lastAction, "mount the stick", func() error {
			p.disk.Put(dir+"/site.update", p.stick)
			p.mounts = append(p.mounts[:len(p.mounts):len(p.mounts)], dir)
			return nil
		})
	})
}

const tillSet = "/apis/apps/v1/namespaces/shop/daemonsets/till"

// runTill has a workload with a pod on each host, in a scenario of updates.
func (w *world) runTill(c *cluster) {
	set := appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "till"}}
	for _, h := range w.hosts {
		if node := c.node(h.name); h.hasSlots() && node != nil {
			if set.Status.DesiredNumberScheduled++; isReady(node) && !h.suffers(h.image, breaksWorkload) {
				set.Status.NumberAvailable++
			}
		}
	}
	if now := daemonSetIn(c.api.Raw(tillSet)); set.Status.DesiredNumberScheduled > 0 &&
		(now == nil || now.Status.NumberAvailable != set.Status.NumberAvailable || now.Status.DesiredNumberScheduled != set.Status.DesiredNumberScheduled) {
		fakeapi.Put(c.api, tillSet, set)
	}
}

var daemonSetIn = parsed(fromJSON[appsv1.DaemonSet])
