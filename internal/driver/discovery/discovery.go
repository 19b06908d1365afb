// Package discovery finds out what is at an endpoint, from outside the cluster.
package discovery

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
)

// ErrUnknownToken is the Err of a DoorForeign that has shown which tokens it knows.
var ErrUnknownToken = errors.New("cluster-info is not signed with our token")

// Result is what a probe found.
type Result struct {
	Door Door
	// Err explains any door but DoorOurs.
	Err error
	// CA is the cluster's, once it has proved itself.
	CA []byte
}

// Probe asks the server at host:port to prove that it knows token, as kubeadm's
// token discovery does. The token is not sent. pins, if any, must name its CA.
func Probe(ctx context.Context, network machine.Network, address, token string, pins []string) Result {
	// Nothing can be verified yet: the signature on the answer is what gives trust.
	client, err := unverified(network, address)
	if err != nil {
		return Result{Err: err}
	}
	defer client.Close()
	info, err := kube.Get[corev1.ConfigMap](ctx, client, "/api/v1/namespaces/kube-public/configmaps/cluster-info")
	if err != nil {
		return failed(ctx, err)
	}
	id, secret, _ := strings.Cut(token, ".")
	if !signed(info.Data["kubeconfig"], info.Data["jws-kubeconfig-"+id], secret) {
		return Result{Door: DoorForeign, Err: ErrUnknownToken}
	}
	config, err := clientcmd.Load([]byte(info.Data["kubeconfig"]))
	if err != nil {
		return Result{Door: DoorBusy, Err: fmt.Errorf("read cluster-info: %w", err)}
	}
	var ca []byte
	for _, cluster := range config.Clusters {
		ca = append(ca, cluster.CertificateAuthorityData...)
	}
	actual := pki.Pins(ca)
	if len(pins) > 0 && !slices.ContainsFunc(pins, func(pin string) bool { return slices.Contains(actual, strings.ToLower(pin)) }) {
		return Result{Door: DoorWrongCA, Err: fmt.Errorf("its hash is %s", strings.Join(actual, ", "))}
	}
	return Result{Door: DoorOurs, CA: ca}
}

// failed counts as silence only what shows that the network works and no server is there.
func failed(ctx context.Context, err error) Result {
	_, unresolved := errors.AsType[*net.DNSError](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil, unresolved, errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EADDRNOTAVAIL):
		return Result{Door: DoorUnknown, Err: err}
	case errors.Is(err, syscall.ECONNREFUSED):
		return Result{Door: DoorSilent, Err: errors.New("the connection is refused")}
	case errors.Is(err, syscall.EHOSTUNREACH), isNetwork && network.Op == "dial" && network.Timeout():
		return Result{Door: DoorSilent, Err: errors.New("no machine answers at that address")}
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE), errors.Is(err, io.EOF):
		return Result{Door: DoorSilent, Err: errors.New("the connection is closed at once, as by a load balancer with no servers")}
	case kube.Is(err, http.StatusUnauthorized):
		return Result{Door: DoorForeign, Err: err}
	}
	return Result{Door: DoorBusy, Err: err}
}

// signed checks a detached HS256 signature, "header..mac", over content.
func signed(content, signature, secret string) bool {
	header, mac, detached := strings.Cut(signature, "..")
	expected := hmac.New(sha256.New, []byte(secret))
	expected.Write([]byte(header + "." + base64.RawURLEncoding.EncodeToString([]byte(content))))
	return detached && hmac.Equal([]byte(mac), []byte(base64.RawURLEncoding.EncodeToString(expected.Sum(nil))))
}

// PublishedCA is the CA that the server at host:port names, which proves nothing by itself, and how far that server's clock is ahead.
func PublishedCA(ctx context.Context, network machine.Network, address string) (ca []byte, ahead time.Duration, err error) {
	client, err := unverified(network, address)
	if err != nil {
		return nil, 0, err
	}
	defer client.Close()
	ca, err = client.PublishedCA(ctx)
	return ca, client.Ahead(), err
}

func unverified(network machine.Network, address string) (*kube.Client, error) {
	return kube.New(network, &rest.Config{Host: "https://" + address, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
}
