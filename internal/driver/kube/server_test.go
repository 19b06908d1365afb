package kube

import "kairos-kubeadm/tests/fakeapi"

func newAPIServer() (*fakeapi.Server, *Client) {
	server := new(fakeapi.Server)
	return server, Over(server, "https://api.invalid", "")
}
