package beacon

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"kairos-kubeadm/internal/machine"
)

var (
	planeKeys  = Keys{Cluster: "token", ControlPlane: "secret"}
	workerKeys = Keys{Cluster: "token"}
)

// wire has machines that hear every question.
type wire struct {
	machine.Network
	machines []func(question []byte) []byte
}

func (w wire) Call(_ context.Context, _ string, _ int, question []byte) (answers [][]byte) {
	for _, answer := range w.machines {
		answers = append(answers, answer(question))
	}
	return answers
}

func answering(keys Keys, name string) func([]byte) []byte {
	return func(question []byte) []byte { return Answer(question, keys, Word{Node: name}) }
}

func TestWhoIsHeard(t *testing.T) {
	recorded := Answer(planeKeys.seal(message{Nonce: "old"}), planeKeys, Word{Node: "recorded"})
	site := wire{machines: []func([]byte) []byte{
		answering(planeKeys, "plane"), answering(workerKeys, "worker"), answering(Keys{Cluster: "token", ControlPlane: "guess"}, "pretender"),
		answering(Keys{Cluster: "other", ControlPlane: "secret"}, "stranger"), answering(Keys{}, "unconfigured"),
		func([]byte) []byte { return recorded },
		func(question []byte) []byte { return question },
	}}
	for _, tt := range []struct {
		keys    Keys
		workers bool
		want    string
	}{
		{planeKeys, false, "plane:true pretender:false"},
		{planeKeys, true, "plane:true pretender:false worker:false"},
		{workerKeys, true, "plane:false pretender:false worker:false"},
		{Keys{}, true, ""},
	} {
		var got []string
		for _, word := range Ask(t.Context(), site, tt.keys, []string{"192.0.2.11"}, tt.workers) {
			got = append(got, fmt.Sprint(word.Node, ":", word.Proven))
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%+v: heard %v", tt, got)
		}
	}
}

func TestAnAnswerGetsNone(t *testing.T) {
	answer := Answer(planeKeys.seal(message{Nonce: "n"}), planeKeys, Word{Node: "a"})
	if echo := Answer(answer, planeKeys, Word{Node: "b"}); answer == nil || echo != nil {
		t.Errorf("got %q, then %q", answer, echo)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(Keys{Cluster: "other"}.seal(message{Nonce: "n", Workers: true}))
	f.Add([]byte(`{"nonce": "n", "word": {"node": "a"}}`))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if answer := Answer(datagram, planeKeys, Word{}); answer != nil {
			t.Errorf("a stranger got %q", answer)
		}
		// What a worker has sealed never passes for a control plane's.
		sealed := append(append(tag(workerKeys.Cluster, datagram), tag(workerKeys.Cluster, datagram)...), datagram...)
		if m, ok := planeKeys.open(sealed); ok && m.Word != nil && m.Word.Proven {
			t.Errorf("%q is proven", datagram)
		}
	})
}
