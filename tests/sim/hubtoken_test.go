package sim

import (
	"encoding/json"
	"strings"
	"time"

	"kairos-kubeadm/tests/fakeapi"
)

const podsCA = configMaps + "kube-root-ca.crt"

// hubHolds is what the hub would reach the cluster with.
func hubHolds(w *world) (token, ca string) {
	var config struct {
		BearerToken     string
		TLSClientConfig struct{ CAData []byte }
	}
	_ = json.Unmarshal([]byte(w.outside.hub.Data(hubEntries+"/cluster-quay", "config")), &config) // There may be no entry yet.
	return config.BearerToken, string(config.TLSClientConfig.CAData)
}

func hubGetsIn(w *world) bool {
	token, ca := hubHolds(w)
	return w.current().api.Accepts(token) && ca == w.current().api.Get(podsCA).Text("data", "ca.crt")
}

// A token that lasts for ever is replaced after a new signing key, and then gives way to one that expires.
// That is renewed in time, and again after it has expired with the uplink down. Then the cluster gets a second CA.
var hubToken = scenario{
	name: "hub token",
	start: func(w *world) {
		api := func() *fakeapi.Server { return w.current().api }
		// each step runs once the hub gets in, and with another token than at the step before.
		var each func(former string, steps ...func(token string))
		each = func(former string, steps ...func(string)) {
			w.when(func() bool { token, _ := hubHolds(w); return hubGetsIn(w) && token != former }, func() {
				token, _ := hubHolds(w)
				if steps[0](token); len(steps) > 1 {
					each(token, steps[1:]...)
				}
			})
		}
		applyToControlPlanes(hubSection)(w)
		var first string
		each("",
			func(string) { api().ReplaceSigningKey() },
			func(string) {
				for _, h := range w.hosts {
					w.when(func() bool { return h.on && strings.Contains(h.file.sections, hubSection) }, func() {
						file := h.file
						file.sections = strings.Replace(file.sections, "hub: {", "hub: {tokenLifetime: 10m, ", 1)
						h.apply(file)
					})
				}
			},
			func(token string) { first = token },
			func(token string) {
				if !api().Accepts(first) {
					w.violate(converges, "the hub's token has ended before it got the next")
				}
				w.outside.away = true
				w.when(func() bool { return !api().Accepts(token) }, func() { w.outside.away = false })
			},
			func(string) {
				bundle := api().Get(podsCA)
				bundle.Set(strings.Repeat(bundle.Text("data", "ca.crt"), 2), "data", "ca.crt")
				fakeapi.Put(api(), podsCA, bundle)
			},
		)
	},
	reached: func(h *host) bool {
		w, hub := h.world, h.status().Hub
		return hubGetsIn(w) && w.current().api.Raw(secrets+"kairos-kubeadm-hub") == nil && hub != nil && time.Now().Before(hub.TokenExpires)
	},
}
