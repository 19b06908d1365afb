package delivery

import (
	"context"
	"errors"
	"time"

	"kairos-kubeadm/internal/base/delay"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/store"
)

// resumePause is all that a link waits which has dropped after it brought something.
const resumePause = time.Second

// strikeBackoff is for a source whose file was refused: an hour, a day, and then a week. Someone may have put a good copy there.
var strikeBackoff = engine.Backoff{First: time.Hour, Factor: 24, Longest: 7 * 24 * time.Hour}

// strike is how often one source's copy of a file was refused. It outlasts a reboot, since the link may be paid for by the byte.
type strike struct {
	engine.Tries
	Refused updatefile.Refused
}

// trust changes with the settings by which a file is refused.
func (s shelf) trust() string {
	return fingerprint.Short(append([]string{s.settings.Fleet}, s.settings.Keys...))
}

// pull runs a transfer over a network for as long as that gets anywhere. from names the source.
func (t transfer) pull(ctx context.Context, from string) error {
	s := t.shelf()
	record := store.Note[map[string]strike]{Disk: s.disk, Path: wayPath(t.ref, t.way, strikesSuffix)}
	strikes, _ := record.Read() // Without it, the file is fetched once more.
	if last := strikes[from]; strikeBackoff.Pauses(last.Tries, s.trust()) {
		return &last.Refused
	}
	// A part that was there before may have been torn by a power cut, or have come from another source.
	inherited := t.have() > 0 && strikes[from].Goal == ""
	err := t.persist(ctx)
	if isRefused(err) && inherited {
		if err := writeStrike(record, from, strike{Tries: engine.Tries{Goal: s.trust()}}); err != nil {
			return err
		}
		err = t.persist(ctx)
	}
	if refused, ok := errors.AsType[*updatefile.Refused](err); ok {
		return errors.Join(err, writeStrike(record, from, strike{strikes[from].Then(s.trust(), err), *refused}))
	}
	return err
}

func writeStrike(record store.Note[map[string]strike], from string, latest strike) error {
	strikes, _ := record.Read()
	if strikes == nil {
		strikes = map[string]strike{}
	}
	strikes[from] = latest
	return record.Write(strikes)
}

func (t transfer) persist(ctx context.Context) error {
	for {
		before := t.have()
		err := t.run(ctx)
		if err == nil || reasonOf(err) != TransferFailed || errors.Is(err, errNeedless) || t.have() <= before || !delay.For(ctx, resumePause) {
			return err
		} else if t.needless(ctx) {
			// A link may never last until a review.
			return errNeedless
		}
	}
}
