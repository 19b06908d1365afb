package nodeapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/utils/forward"
)

func (s *Server) routes() http.Handler {
	node := s.Backend
	mux := http.NewServeMux()
	for pattern, to := range map[string]route{
		"GET " + api.StatusPath:   {needs: viewer, answer: value(func(r *http.Request) (api.Status, error) { return shownTo(r, node.Status()), nil })},
		"GET " + api.MachinesPath: {needs: viewer, answer: value(func(r *http.Request) (api.Roster, error) { return node.Roster(r.Context()) })},
		"GET " + api.PlanPath:     {needs: viewer, costly: true, answer: value(s.plan)},
		"GET " + api.DoctorPath:   {needs: viewer, costly: true, answer: content(func(r *http.Request) ([]byte, error) { return node.Doctor(r.Context()) })},
		"GET " + api.BundlePath:   {needs: viewer, costly: true, answer: content(func(r *http.Request) ([]byte, error) { return node.Bundle(r.Context()) })},
		"GET " + api.BackupsPath:  {needs: viewer, costly: true, answer: content(func(r *http.Request) ([]byte, error) { return node.Backups(r.Context()) })},

		"GET " + api.LogsPath + "{source}": {needs: viewer, costly: true, answer: content(s.logs)},
		// The other node judges the client for itself.
		"GET " + api.RelayPath + "{name}":  {needs: viewer, lasting: true, answer: s.relay},
		"GET " + api.BackupPath + "{name}": {needs: administrator, lasting: true, answer: s.backup},
		"PUT " + api.UploadPath:            {needs: administrator, lasting: true, costly: true, answer: s.upload},
		"POST " + api.PreviewPath:          {needs: administrator, costly: true, answer: s.preview},
		"POST " + api.RequestsPath:         {needs: administrator, answer: s.request},

		"POST " + api.UpdatesPath:        {needs: administrator, answer: s.announceUpdate},
		"PUT " + api.UpdatePath + "{id}": {needs: administrator, lasting: true, answer: s.receiveUpdate},
		"GET " + api.UpdatePath + "{id}": {needs: administrator, forKubelets: true, lasting: true, costly: true, answer: s.update},
	} {
		mux.Handle(pattern, s.guard(to))
	}
	mux.Handle("/", s.guard(route{needs: viewer, answer: func(steady, *http.Request) error {
		return refuse(http.StatusNotFound, "this machine's release cannot do that")
	}}))
	return mux
}

func content(read func(*http.Request) ([]byte, error)) func(steady, *http.Request) error {
	return func(w steady, r *http.Request) error {
		data, err := read(r)
		if err == nil {
			send(w, r, bytes.NewReader(data))
		}
		return err
	}
}

func value[T any](read func(*http.Request) (T, error)) func(steady, *http.Request) error {
	return content(func(r *http.Request) ([]byte, error) {
		answer, err := read(r)
		if err != nil {
			return nil, err
		}
		return json.Marshal(answer)
	})
}

// send says the length, so that a client knows an answer that was cut short, and can go on from there.
func send(w steady, r *http.Request, content io.ReadSeeker) {
	http.ServeContent(w, r, "", time.Time{}, content)
}

// decode reads the whole body. From then on the request may take its time.
func decode(w steady, r *http.Request) (request api.Request, err error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return request, refuse(http.StatusBadRequest, "the request cannot be read: %w", err)
	} else if json.Unmarshal(body, &request) != nil {
		// The library's words may quote a secret.
		return request, refuse(http.StatusBadRequest, "the request is not the JSON of one")
	}
	return request, http.NewResponseController(w).SetReadDeadline(time.Time{})
}

// shownTo leaves out for a viewer what may quote the Secrets of a repository.
func shownTo(r *http.Request, status api.Status) api.Status {
	if run := status.GitOps; run != nil && run.Error != "" && roleOf(r) < administrator {
		status.GitOps = new(*run)
		status.GitOps.Error = "it is shown only to an administrator"
	}
	return status
}

func (s *Server) plan(r *http.Request) (api.Status, error) {
	plan, err := s.Backend.Plan(r.Context())
	return shownTo(r, plan), err
}

func (s *Server) logs(r *http.Request) ([]byte, error) {
	lines, err := strconv.Atoi(r.URL.Query().Get("lines"))
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "lines must be a number")
	}
	return s.Backend.Logs(r.Context(), r.PathValue("source"), lines)
}

func (s *Server) preview(w steady, r *http.Request) error {
	request, err := decode(w, r)
	if err != nil {
		return err
	}
	return value(func(r *http.Request) (api.Preview, error) {
		return s.Backend.Preview(r.Context(), request.CloudConfig), nil
	})(w, r)
}

func (s *Server) backup(w steady, r *http.Request) error {
	file, err := s.Backend.OpenBackup(r.PathValue("name"))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	s.record(r, fmt.Sprintf("fetches the backup %q", r.PathValue("name")))
	send(w, r, file)
	return nil
}

func (s *Server) upload(w steady, r *http.Request) error {
	if r.ContentLength < 0 {
		return refuse(http.StatusLengthRequired, "an upload must say its length")
	} else if r.ContentLength > largestUpload {
		return &http.MaxBytesError{Limit: largestUpload}
	}
	s.record(r, fmt.Sprintf("sends a backup of %d bytes", r.ContentLength))
	return s.Backend.Upload(w, r.ContentLength)
}

func (s *Server) request(w steady, r *http.Request) error {
	request, err := decode(w, r)
	if err != nil {
		return err
	} else if request.ID == "" || len(request.ID) > 64 || request.Command == api.Apply {
		// A desired state is made on the node, from a file that it has checked.
		return refuse(http.StatusBadRequest, "the request has no ID, or is only for the node's own socket")
	}
	return upgrade(w, r, func(connection net.Conn) {
		subject := request.Subject
		if request.Rotation != nil {
			subject = string(request.Rotation.Stage)
		}
		s.record(r, fmt.Sprintf("asks for %.200q (request %q, force %t)", strings.TrimSpace(string(request.Command)+" "+subject), request.ID, request.Force))
		api.Attend(context.WithoutCancel(r.Context()), s.Backend.Submit(request), json.NewDecoder(io.LimitReader(connection, largestReplies)), json.NewEncoder(connection))
	})
}

func (s *Server) relay(w steady, r *http.Request) error {
	other, err := s.Backend.Dial(r.Context(), r.PathValue("name"))
	if err != nil {
		return refuse(http.StatusBadGateway, "%s", err.Error())
	}
	defer func() { _ = other.Close() }()
	// The other node sees only this one's address.
	if host, _, _ := net.SplitHostPort(r.RemoteAddr); roleOf(r) == administrator && s.isNews(r.TLS.PeerCertificates[0].Subject.CommonName+" "+host) {
		s.record(r, "reaches other machines through this one")
	}
	return upgrade(w, r, func(connection net.Conn) { forward.Join(context.WithoutCancel(r.Context()), connection, other) })
}

// upgrade hands the connection over. A client sends nothing more until it has this answer.
func upgrade(w steady, r *http.Request, use func(net.Conn)) error {
	if r.Header.Get("Upgrade") != api.Protocol {
		return refuse(http.StatusUpgradeRequired, "this needs the header Upgrade: %s", api.Protocol)
	}
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	_ = connection.SetDeadline(time.Now().Add(sessionTime))
	if _, err := io.WriteString(connection, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+api.Protocol+"\r\n\r\n"); err == nil {
		use(connection)
	}
	return nil
}
