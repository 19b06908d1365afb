//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/slots"
)

// The fleet and the site that a scenario with one of each has.
const (
	fleetName = "shops"
	siteName  = "quay"
)

// publisher makes a fleet's update files with the product, in a directory of its own.
type publisher struct {
	c     *cluster
	dir   string
	fleet string
	// secretKey is a path, and publicKey what update.keys lists.
	secretKey, publicKey string
}

// newPublisher has a new key. Its files are for fleetName, unless fleet is changed.
func (c *cluster) newPublisher() *publisher {
	c.t.Helper()
	p := &publisher{c: c, dir: c.t.TempDir(), fleet: fleetName}
	p.secretKey = filepath.Join(p.dir, "update.key")
	public, err := c.lab.Operate(c.ctx, "update", "keygen", "--key", p.secretKey)
	c.must(err)
	p.publicKey = strings.TrimSpace(public)
	return p
}

// section is what a machine of siteName needs in cluster.config to take the publisher's files. Further sections are merged with it.
func (p *publisher) section() string {
	return fmt.Sprintf("management: {}\nupdate: {keys: [%s], fleet: %s, site: %s, interval: 10s, healthTimeout: 2m}\n", p.publicKey, p.fleet, siteName)
}

// configs are the nodes' usual cloud-configs with the publisher's section and these, by name.
func (p *publisher) configs(nodes []*node, sections ...string) map[string]string {
	p.c.t.Helper()
	configs := map[string]string{}
	for _, n := range nodes {
		text, err := lab.WithSettings(cloudConfig(n.Name, n.role, clusterToken, p.c.endpoint), append([]string{p.section()}, sections...)...)
		p.c.must(err)
		configs[n.Name] = text
	}
	return configs
}

// takeUpdates gives the nodes those configs, and lets them come back from their own reboots.
func (p *publisher) takeUpdates(nodes []*node, sections ...string) {
	p.c.t.Helper()
	configs := p.configs(nodes, sections...)
	for _, n := range nodes {
		p.c.must(n.WriteCloudConfig(configs[n.Name]))
		p.c.must(n.RestartByItself())
	}
}

// updateFile is what goes into a file.
type updateFile struct {
	serial  int64
	images  []lab.Image
	packing lab.Packing
	// configs are the cloud-configs of siteName, by machine.
	configs map[string]string
	// args are further ones of `update build`.
	args []string
}

// build returns the path of a new file.
func (p *publisher) build(f updateFile) string {
	p.c.t.Helper()
	dir, err := os.MkdirTemp(p.dir, "file")
	p.c.must(err)
	path := filepath.Join(dir, fmt.Sprintf("%s-%d.update", p.fleet, f.serial))
	args := []string{"update", "build", "--key", p.secretKey, "--fleet", p.fleet, "--serial", strconv.FormatInt(f.serial, 10), "--output", path}
	for i, image := range f.images {
		archive := filepath.Join(dir, fmt.Sprintf("image%d.tar", i))
		p.c.must(p.c.lab.SaveImage(archive, image, f.packing))
		args = append(args, "--image", archive)
	}
	for name, text := range f.configs {
		config := filepath.Join(dir, name+".yaml")
		p.c.must(os.WriteFile(config, []byte(text), 0o600))
		args = append(args, config)
	}
	_, err = p.c.lab.Operate(p.c.ctx, append(args, f.args...)...)
	p.c.must(err)
	return path
}

// stickWith returns a stick with these files.
func (c *cluster) stickWith(files ...string) *lab.Stick {
	c.t.Helper()
	stick, err := c.lab.NewStick(c.ctx, files...)
	c.must(err)
	return stick
}

// updateStatus is `.update` of `status -o json`.
type updateStatus struct {
	State           string
	Serial, Applied int64
	Paused          bool
	Message, Image  string
	Machines        []struct{ Name, Image, State, Problem string }
}

func (n *node) update() (updateStatus, error) {
	// An earlier answer could be about the last boot.
	if _, err := n.StageTime(n.c.ctx, "boot.before"); err != nil {
		return updateStatus{}, err
	}
	// The exit code says only whether the node is Converged.
	out, runErr := n.Run(n.c.ctx, "kairos-kubeadm", "status", "-o", "json")
	var status struct{ Update *updateStatus }
	if err := json.Unmarshal([]byte(out), &status); err != nil || status.Update == nil {
		return updateStatus{}, errors.Join(fmt.Errorf("the status of %s says nothing of updates", n.Name), runErr, err)
	}
	return *status.Update, nil
}

// waitUpdate waits until the node says that the file with this serial is in a state, such as Applied.
// It gives up if that file has come to the other end.
func (n *node) waitUpdate(serial int64, state string) updateStatus {
	n.c.t.Helper()
	var now updateStatus
	var logged string
	n.c.wait(fmt.Sprintf("%s says that the update %d is %s", n.Name, serial, state), 3*long, func() (err error) {
		if now, err = n.update(); err != nil || now.Serial == serial && now.State == state {
			return err
		}
		err = fmt.Errorf("the update %d is %s: %s", now.Serial, now.State, now.Message)
		if err.Error() != logged {
			logged = err.Error()
			n.c.lab.Logf("%s: %s", n.Name, logged)
		}
		if now.Serial == serial && (now.State == "Applied" || now.State == "Undone") {
			return lab.Fatal(err)
		}
		return err
	})
	return now
}

// restart reboots a node from inside, and waits until it has come back by itself.
func (n *node) restart() {
	n.c.t.Helper()
	before := len(n.Boots())
	n.c.wait(n.Name+" is back", short, func() error {
		if len(n.Boots()) == before {
			// It fails if systemd does not listen yet, and may if the node is gone before the answer.
			_, err := n.try("systemctl reboot")
			return errors.Join(errors.New("it has not gone down"), err)
		}
		_, err := n.StageTime(n.c.ctx, "boot.before")
		return err
	})
}

// cutPowerInUpgrade waits until kairos-agent has made the active image the passive one, and cuts the power before there is a new one.
// The node must have slots.Hold.
func (n *node) cutPowerInUpgrade() {
	n.c.t.Helper()
	n.cutPowerWhen("kairos-agent has left "+n.Name+" with no active image", "test ! -e "+slots.State+"/"+slots.Active)
}
