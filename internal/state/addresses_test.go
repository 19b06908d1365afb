package state

import (
	"testing"

	"kairos-kubeadm/domain"
)

func TestAnEndpointThatIsUsedAgainIsNotLeft(t *testing.T) {
	first, second := domain.Endpoint{Host: "api.example.com", Port: 6443}, domain.Endpoint{Host: "192.0.2.1", Port: 6443}
	record := EndpointRecord{Current: first}.MovedTo(second)
	if !record.HasLeft("API.example.com:6443") || record.HasLeft(second.String()) {
		t.Errorf("after one move: %+v", record)
	}
	if record = record.MovedTo(first); record.HasLeft(first.String()) || !record.HasLeft(second.String()) {
		t.Errorf("after the move back: %+v", record)
	}
}
