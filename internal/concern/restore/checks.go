package restore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

func (n *facts) checkFitForRestore() error {
	switch {
	case n.StateError != "":
		return errors.New(n.StateError)
	case n.Disk.Exists(paths.Retired) == machine.Yes:
		return errors.New("this machine has been retired; `kairos-kubeadm status` says how to use it again")
	case n.VersionError != "":
		return fmt.Errorf("the image has no working kubeadm: %s", n.VersionError)
	case n.ConfigRead.IsZero() || !n.Config.Role.IsControlPlane():
		return errors.New("this node has no control plane's cloud-config; give it one of the lost cluster's and run `kairos-kubeadm apply`")
	case n.State.Reset != nil:
		return errors.New("a reset is under way; see `kairos-kubeadm status`")
	case n.ClockError != "":
		return fmt.Errorf("the clock is %s; set it first", n.ClockError)
	}
	return nil
}

// endpointFor is where the nodes of a backup's cluster look for it now, as far as this machine knows.
func (n *facts) endpointFor(manifest archive.Manifest) domain.Endpoint {
	if member := n.State.Member; member != nil && member.ClusterID == manifest.ClusterID {
		return n.Endpoint()
	}
	if was := manifest.Endpoint(); n.HasAddress(was.Host) && n.Config.VIP == nil && !n.HasAddress(n.Config.Endpoint.Host) && net.ParseIP(n.Config.Endpoint.Host) != nil {
		// The cluster had followed this machine to an address that the file does not know.
		return was
	}
	return n.Config.Endpoint
}

// fitRestore works out what the unpacked backup means for this machine.
func (n *facts) fitRestore(restore *state.Restore, preview *summary) (err error) {
	manifest := preview.Manifest
	restore.Cluster, restore.Kubelet = manifest.Cluster, manifest.Kubelet
	restore.Node = cmp.Or(strings.ToLower(n.Config.NodeDocument().Text("nodeRegistration", "name")), n.Name())
	if restore.APIAddress, err = n.addressForRestore(manifest.Cluster); err != nil {
		return err
	}
	ca := n.Disk.Content(filepath.Join(restore.Directory, archive.KeysFolder, "ca.crt"))
	if from, until := pki.Validity(ca); n.Now.Before(from.Add(-concern.IssuerSlack)) || n.Now.After(until) {
		return fmt.Errorf("by this machine's clock, the backup's CA is not valid: it lasts from %s to %s; check the clock", from.UTC(), until.UTC())
	}
	if hashes := pki.Pins(ca); n.Config.Security.Contradicts(hashes) {
		return fmt.Errorf("the backup's cluster has the CA %s, which is not this node's security.ca; give the node one of that cluster's cloud-configs", hashes[0])
	} else if own := n.Config.Security.CAHashes; len(own) > 0 && !pki.HasPin(ca, own) {
		preview.Warnings = append(preview.Warnings, "the backup has another CA than this node's security.caHash, as one from before `rotate` has; its keys come back with it")
	}
	if manifest.ExternalCA() {
		if restore.Kept, err = n.externalCertificates(restore.Directory, manifest); err != nil {
			return err
		}
	}
	for _, path := range manifest.NodeFiles() {
		switch {
		case n.sameContent(path, filepath.Join(restore.Directory, archive.FileMember(path))):
		case !n.writable(filepath.Dir(path)):
			preview.Warnings = append(preview.Warnings, path+" differs from the backup's but is read-only, and stays as it is")
		case n.Disk.Exists(path) == machine.Yes:
			preview.Warnings = append(preview.Warnings, path+" is replaced by the backup's; if the cloud-config writes it, correct it there before the next boot")
			fallthrough
		default:
			restore.Files = append(restore.Files, path)
		}
	}
	preview.Node, preview.Files = restore.Node, restore.Files
	return nil
}

// addressForRestore is where the API server will listen: as configured, else as it does now, else as kubeadm would choose.
func (n *facts) addressForRestore(cluster domain.Document) (string, error) {
	fields, _ := render.AsControlPlane(n.Config).Kubeadm.Join.Get("controlPlane", "localAPIEndpoint").(map[string]any)
	local := domain.Document(fields)
	present, port, _ := net.SplitHostPort(n.Found.APIAddress)
	if given := fmt.Sprint(local.Get("bindPort")); local.Get("bindPort") != nil && given != "0" {
		port = given
	}
	address := net.ParseIP(local.Text("advertiseAddress"))
	if n.Address.Missing != "" {
		return "", fmt.Errorf("this node lacks the address that its node section asks for: %s", n.Address.Missing)
	} else if n.Address.Chosen != nil {
		address = n.Address.Chosen[0].Addr().AsSlice()
	} else if n.Address.Only.IsValid() {
		address = n.Address.Only.AsSlice()
	}
	if services, _, _ := strings.Cut(cluster.Text("networking", "serviceSubnet"), ","); address == nil && strings.Contains(services, ":") {
		address = net.IPv6unspecified
	}
	if (address == nil || address.IsUnspecified()) && n.HasAddress(present) {
		address = net.ParseIP(present)
	}
	address, err := n.Network.BindAddress(address)
	if err != nil {
		return "", fmt.Errorf("this node's address is not known (%w); set localAPIEndpoint.advertiseAddress", err)
	}
	if !n.HasAddress(address.String()) {
		return "", fmt.Errorf("localAPIEndpoint.advertiseAddress is %s, which this machine does not have; correct it", address)
	}
	return net.JoinHostPort(address.String(), cmp.Or(port, strconv.Itoa(domain.DefaultAPIPort))), nil
}

// externalCertificates lists the files that the operator has had an external CA issue for this node.
func (n *facts) externalCertificates(unpacked string, manifest archive.Manifest) ([]string, error) {
	files := n.FilesIn(concern.LayoutIn(manifest.Cluster))
	for _, key := range archive.SharedKeys {
		path := filepath.Join(files.Layout.CertificatesDir, key)
		ca, isCertificate := strings.CutSuffix(key, ".crt")
		needed := isCertificate && !manifest.Has(archive.KeysFolder+ca+".key")
		if manifest.Has(archive.KeysFolder+key) && (needed || n.Disk.Exists(path) != machine.No) && !n.sameContent(path, filepath.Join(unpacked, archive.KeysFolder, key)) {
			return nil, fmt.Errorf("the backup's cluster has an external CA and %s is not that cluster's; put this node's certificates and kubeconfigs in place, as for a join", path)
		}
	}
	return slices.DeleteFunc(append(files.Existing(), files.KubeletKeys()...), func(path string) bool {
		return filepath.Dir(path) == paths.Manifests || filepath.Dir(path) == paths.Kubelet
	}), nil
}

func (n *facts) sameContent(a, b string) bool {
	first, errA := n.Disk.ReadFile(a)
	second, errB := n.Disk.ReadFile(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// rivals says which other control planes would go on serving beside the restored one.
func (n *facts) rivals(ctx context.Context, manifest archive.Manifest) []string {
	var found []string
	if n.HoldsData() {
		// An error means that there is no quorum to be seen from here.
		_ = n.WithAdmin(func(admin concern.Admin) error {
			v, err := admin.View(ctx)
			if healthy := slices.DeleteFunc(n.Peers(v), func(p concern.Peer) bool { return p.Self || !p.Healthy }); err == nil && len(healthy) > 0 {
				found = append(found, "this node's cluster has quorum with "+healthy[0].Name)
			}
			return err
		})
	}
	addresses := slices.Concat(slices.Sorted(maps.Values(manifest.ControlPlanes)), n.Config.Peers, n.State.FormerPeers)
	if n.CheckStaticPod(ctx, part.APIServer) != nil {
		// Otherwise what answers there may be this very node.
		addresses = append(addresses, n.Endpoint().String())
	}
	addresses = domain.Distinct(addresses)
	var probes sync.WaitGroup
	for i, address := range addresses {
		probes.Go(func() {
			if name, _, _ := net.SplitHostPort(address); n.IsThisMachine(ctx, name) {
				addresses[i] = ""
			} else if door := discovery.Probe(ctx, n.Network, address, n.Config.Token.BootstrapToken(), nil).Door; door != discovery.DoorOurs && door != discovery.DoorForeign {
				addresses[i] = ""
			}
		})
	}
	probes.Wait()
	if serving := domain.Distinct(addresses); len(serving) > 0 {
		found = append(found, "a cluster is served at "+strings.Join(serving, ", "))
	}
	return found
}

func (n *facts) writable(dir string) bool {
	return n.Disk.Writable(n.Disk.Nearest(dir)) == nil
}
