package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"kairos-kubeadm/tests/lab/image"
	"kairos-kubeadm/tests/lab/slots"
)

// Packing is how SaveImage writes an archive.
type Packing = image.Packing

// SaveImage writes an OS image for `update build`. The archive is tiny, and a node of this lab that installs it boots the whole image.
func (l *Lab) SaveImage(path string, i Image, p Packing) error {
	return i.Save(path, l.images.describe(i), p)
}

// catalog has the images that a state partition may describe.
type catalog struct {
	mu     sync.Mutex
	images map[string]Image
}

func (c *catalog) describe(i Image) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	description := fmt.Sprintf("image %d of the lab: %s with Kubernetes %s\n", len(c.images)+1, i.KairosVersion(), i.Kubernetes)
	c.images[description] = i
	return description
}

func (c *catalog) read(path string) (Image, error) {
	description, err := os.ReadFile(path)
	if err != nil {
		return Image{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	i, known := c.images[string(description)]
	if !known {
		return Image{}, fmt.Errorf("%s is no image of this lab: %.100q", path, description)
	}
	return i, nil
}

// Boot is one time that a node has been on.
type Boot struct {
	Image   Image
	Passive bool
	// From is when it got power, and Until when it was off again, or zero.
	From, Until time.Time
}

// Boots are all that the node has had, the first one first.
func (n *Node) Boots() []Boot {
	if boots := n.boots.Load(); boots != nil {
		return slices.Clone(*boots)
	}
	return nil
}

// Booted is the last of Boots, or zero.
func (n *Node) Booted() Boot {
	if boots := n.Boots(); len(boots) > 0 {
		return boots[len(boots)-1]
	}
	return Boot{}
}

func (n *Node) noteBoot(b Boot) {
	b.From = time.Now()
	n.boots.Store(new(append(n.Boots(), b)))
}

func (n *Node) noteOff() {
	if boots := n.Boots(); len(boots) > 0 && boots[len(boots)-1].Until.IsZero() {
		boots[len(boots)-1].Until = time.Now()
		n.boots.Store(&boots)
	}
}

// state is a path on the state partition.
func (n *Node) state(name string) string { return filepath.Join(n.dir, "state", name) }

// installImage makes Image the active one if the scenario has changed it. Otherwise what the node has installed stays.
func (n *Node) installImage() error {
	if n.installed != nil && reflect.DeepEqual(*n.installed, n.Image) {
		return nil
	}
	n.installed = new(n.Image)
	return os.WriteFile(n.state(slots.Active), []byte(n.lab.images.describe(n.Image)), 0o644)
}

// grub chooses what to boot, and forgets a selection.
func (n *Node) grub() (b Boot, err error) {
	env := filepath.Join(n.dir, slots.GrubEnv)
	selection, _ := os.ReadFile(env)
	slot := slots.Active
	if string(selection) == slots.Fallback && exists(n.state(slots.Passive)) || !exists(n.state(slots.Active)) {
		slot, b.Passive = slots.Passive, true
	}
	b.Image, err = n.lab.images.read(n.state(slot))
	return b, errors.Join(err, os.RemoveAll(env))
}
