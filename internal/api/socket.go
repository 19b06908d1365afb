package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"
)

// A connection carries JSON values: a Request and then Replies one way, Events the other.

// Session is a request at the service.
type Session interface {
	// Event waits for the nth, counted from zero.
	Event(ctx context.Context, nth int) (Event, error)
	// Answer is for a question. Only the first counts.
	Answer(yes bool)
	Cancel()
}

// Serve passes the requests that come in on to submit, until ctx ends.
func Serve(ctx context.Context, listener net.Listener, submit func(Request) Session) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		connection, err := listener.Accept()
		if err == nil {
			go serve(ctx, connection, submit)
		} else if ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			return
		} else {
			// As when the process is out of files.
			time.Sleep(time.Second)
		}
	}
}

func serve(ctx context.Context, connection net.Conn, submit func(Request) Session) {
	defer func() { _ = connection.Close() }()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	in := json.NewDecoder(connection)
	var request Request
	if in.Decode(&request) == nil {
		Attend(ctx, submit(request), in, json.NewEncoder(connection))
	}
}

// Attend passes a session's events out and its replies in, until it has an outcome or the command has gone.
func Attend(ctx context.Context, session Session, in *json.Decoder, out *json.Encoder) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go func() {
		// A command that has gone consents to nothing more. What it has asked for goes on.
		defer hangUp()
		defer session.Answer(false)
		for reply := (Reply{}); in.Decode(&reply) == nil; reply = (Reply{}) {
			if reply.Cancel {
				session.Cancel()
			} else {
				session.Answer(reply.Yes)
			}
		}
	}()
	for nth := 0; ; nth++ {
		if event, err := session.Event(ctx, nth); err != nil || out.Encode(event) != nil || event.Outcome != nil {
			return
		}
	}
}

// Terminal is where a command talks with the operator.
type Terminal struct {
	Say func(line string)
	// Ask returns false when the command is interrupted.
	Ask func(consequence string) bool
}

// Submit follows a request to its end. If ctx ends before, it has the request canceled, and waits for that.
// An error says that the connection was lost, and nothing of the request.
func Submit(ctx context.Context, connection net.Conn, request Request, terminal Terminal) (Outcome, error) {
	defer func() { _ = connection.Close() }()
	if err := json.NewEncoder(connection).Encode(request); err != nil {
		return Outcome{}, err
	}
	return Follow(ctx, connection, terminal)
}

// Follow is Submit for a request that has been sent.
func Follow(ctx context.Context, connection io.ReadWriter, terminal Terminal) (Outcome, error) {
	// A failure shows at the next read.
	reply := func(reply Reply) { _ = json.NewEncoder(connection).Encode(reply) }
	defer context.AfterFunc(ctx, func() { reply(Reply{Cancel: true}) })()
	for in := json.NewDecoder(connection); ; {
		var event Event
		switch err := in.Decode(&event); {
		case err != nil:
			return Outcome{}, err
		case event.Outcome != nil:
			return *event.Outcome, nil
		case event.Ask != "":
			reply(Reply{Yes: terminal.Ask(event.Ask)})
		default:
			terminal.Say(event.Say)
		}
	}
}
