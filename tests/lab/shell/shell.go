// Package shell runs the lab's commands in a virtual machine, which nsenter cannot enter.
// It asks for no credentials, since the port is on the lab's network, which has no uplink.
package shell

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os/exec"
	"strings"

	"kairos-kubeadm/tests/lab/command"
)

// Port is where a virtual machine listens, on the lab's network.
const Port = 2200

// Path is where a node has its programs.
const Path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

// Env is the environment of the lab's commands in any node.
var Env = []string{
	Path, "HOME=/root", "TERM=xterm", "SYSTEMD_PAGER=",
	"KUBECONFIG=/etc/kubernetes/admin.conf",
	"CONTAINERD_NAMESPACE=k8s.io",
	"ETCDCTL_CACERT=/etc/kubernetes/pki/etcd/ca.crt",
	"ETCDCTL_CERT=/etc/kubernetes/pki/etcd/healthcheck-client.crt",
	"ETCDCTL_KEY=/etc/kubernetes/pki/etcd/healthcheck-client.key",
}

type request struct {
	Args  []string
	Input []byte
}

type answer struct {
	Output []byte
	Error  string
}

// Serve runs one command for each connection, and ends it if the caller hangs up.
func Serve(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go serve(conn)
	}
}

func serve(conn net.Conn) {
	defer conn.Close()
	var asked request
	if json.NewDecoder(conn).Decode(&asked) != nil || len(asked.Args) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	cmd := exec.CommandContext(ctx, asked.Args[0], asked.Args[1:]...)
	cmd.Env, cmd.Stdin = Env, strings.NewReader(string(asked.Input))
	command.CancelAsGroup(cmd)
	out, err := command.Output(cmd)
	said := answer{Output: []byte(out)}
	if err != nil {
		said.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(said) // The caller may be gone.
}

// Run has a command run at the other end of conn, which it closes. It returns the standard output, also when the command fails.
func Run(ctx context.Context, conn net.Conn, input string, args []string) (string, error) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := json.NewEncoder(conn).Encode(request{args, []byte(input)}); err != nil {
		return "", err
	}
	var said answer
	if err := json.NewDecoder(conn).Decode(&said); err != nil {
		return "", errors.Join(err, ctx.Err())
	}
	if said.Error != "" {
		return string(said.Output), errors.New(said.Error)
	}
	return string(said.Output), nil
}
