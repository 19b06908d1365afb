package pki

import (
	"bytes"
	"crypto/tls"
	"slices"
	"testing"
	"time"
)

const aYear = 365 * 24 * time.Hour

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnExtendedCAIsTheSameCA(t *testing.T) {
	born := time.Now()
	ca, other := must(NewCA(born)), must(NewCA(born.Add(8*aYear)))
	leaf := must(Client(ca, "user"))
	if same := must(Extended(ca, born.Add(6*aYear), CALifetime)); !bytes.Equal(same, ca.Cert) {
		t.Error("one with more than a third left was extended")
	}
	for _, age := range []time.Duration{7 * aYear, 12 * aYear} {
		now := born.Add(age)
		extended := must(Extended(ca, now, CALifetime))
		if !slices.Equal(Pins(extended), Pins(ca.Cert)) || !Issued(extended, leaf.Cert) || !Valid(extended, born) || !Valid(extended, now.Add(9*aYear)) {
			t.Errorf("after %s: its pin, what it has issued or its dates do not hold", age)
		}
		if Aged(extended, now.Add(6*aYear), CALifetime) || !Aged(extended, now.Add(7*aYear), CALifetime) {
			t.Errorf("after %s: it does not age as a new one", age)
		}
		if !Outlasts(extended, ca.Cert, now) || Outlasts(ca.Cert, extended, now) {
			t.Errorf("after %s: it does not replace the old one, or is replaced by it", age)
		}
		// Each control plane extends its own, and they must not replace each other's for ever.
		if twin := must(Extended(ca, now.Add(time.Hour), CALifetime)); Outlasts(twin, extended, now) {
			t.Errorf("after %s: one of an hour later replaces it", age)
		}
	}
	if Outlasts(other.Cert, ca.Cert, born.Add(12*aYear)) {
		t.Error("another CA of the same name replaces it")
	}
}

func TestACAFromTheFutureHoldsWhicheverClockWasRight(t *testing.T) {
	now := time.Now()
	ca := must(NewCA(now.Add(20 * aYear)))
	redated := must(Reissue(ca, ca.Cert, ValidSince(now)))
	if Valid(ca.Cert, now) || !Valid(redated, now) || !Valid(redated, now.Add(29*aYear)) || !Outlasts(redated, ca.Cert, now) {
		t.Error(Validity(redated))
	}
}

func TestReissueKeepsTheKeyAndTheNames(t *testing.T) {
	ca := must(NewCA(time.Now()))
	leaf := must(Client(ca, "user"))
	first := must(Reissue(ca, slices.Concat(leaf.Cert, leaf.Key), WithNames("192.0.2.1", "api.example.com")))
	second := must(Reissue(ca, first, WithNames("2001:db8::1")))
	if _, err := tls.X509KeyPair(second, second); err != nil || Subject(second).CommonName != "user" {
		t.Error(err, Subject(second))
	}
	for host, want := range map[string]bool{"192.0.2.1": true, "api.example.com": true, "2001:db8::1": true, "192.0.2.2": false} {
		if Names(second, host) != want {
			t.Errorf("%s: want %t", host, want)
		}
	}
	if again := must(Reissue(ca, second, WithNames("192.0.2.1"))); !bytes.Equal(again, second) {
		t.Error("it was signed anew for a name that it has")
	}
	if _, err := Reissue(must(NewCA(time.Now())), second, WithNames("192.0.2.2")); err == nil {
		t.Error("another CA has signed it")
	}
}
