package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/driver/hub"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
)

const (
	// hubTask lends its lock. hubAttempt says more than a task's own outcome could.
	hubTask    = archive.Task(paths.Run + "/hub")
	hubAttempt = paths.Run + "/hub-attempt.json"

	hubPatience = 15 * time.Second
	// hubMoment is how long an idle loop stays for a first attempt, so that `apply` can show what a hub nearby has said.
	hubMoment = 2 * time.Second
)

var hubActions = actionTable{
	plan.RecordHubSettings: (*step).recordHubSettings,
	plan.RegisterWithHub:   (*step).registerWithHub,
	plan.LeaveHub:          (*step).leaveHub,
}

func (s *step) registration() domain.Registration {
	r := s.config.Hub.Registration
	r.Address = cmp.Or(r.Address, "https://"+s.config.Endpoint.String())
	return r
}

// observeHub asks only this cluster.
func (s *step) observeHub(ctx context.Context) {
	// Before the rest, so that an attempt that ends in between is not taken for one that never ran.
	running := hubTask.Running(s.machine.Disk)
	if err := s.withOwnAPI(func(client *kube.Client) error { return s.readHubFacts(ctx, client) }); err != nil {
		s.Hub = plan.Hub{Error: err.Error()}
		return
	}
	s.Hub.Work = s.lastHubAttempt().Work(s.hubGoal(), time.Now())
	s.Hub.Work.Running = running
}

func (s *step) readHubFacts(ctx context.Context, client *kube.Client) (err error) {
	if s.Hub.Record, err = hub.ReadRecord(ctx, client); err != nil {
		return err
	}
	if section := s.config.Hub; section != nil {
		node, err := client.Node(ctx, s.name())
		if err != nil {
			return err
		}
		s.Hub.File = &hub.File{
			Node: s.name(), NodeUID: string(node.UID), Server: section.Access.Server, Name: section.Registration.Name,
			Fingerprint: hub.Fingerprint(section.Access.Server, s.registration()),
		}
	}
	if s.Hub.Record.Left {
		s.Hub.Account, err = hub.HasAccount(ctx, client)
	}
	return err
}

// hubGoal changes with each `apply`, which may have removed the cause of a failure.
func (s *step) hubGoal() string {
	goal := "nothing"
	if file := s.Hub.File; s.Hub.Record.Left {
		goal = "leave"
	} else if file != nil && s.Hub.Record.Follows(file.Fingerprint) {
		goal = file.Fingerprint
	}
	return fmt.Sprintf("%s at %d", goal, s.ConfigRead().UnixNano())
}

func (s *Node) lastHubAttempt() (attempt plan.Attempt) {
	data := s.machine.Disk.Content(hubAttempt)
	_ = json.Unmarshal(data, &attempt) // Without one, the next is due.
	return attempt
}

func (s *step) recordHubSettings(ctx context.Context) error {
	return s.withOwnAPI(func(client *kube.Client) error { return hub.Note(ctx, client, *s.Hub.File) })
}

func (s *step) registerWithHub(ctx context.Context) error {
	return s.talkToHub(ctx, func(link hub.Link) error { return link.Join(ctx, hub.Request{Registration: s.registration()}) })
}

func (s *step) leaveHub(ctx context.Context) error {
	return s.talkToHub(ctx, func(link hub.Link) error { return link.FinishLeaving(ctx) })
}

// talkToHub works in the background, and reports a failure through later facts.
func (s *step) talkToHub(ctx context.Context, work func(hub.Link) error) error {
	release, err := hubTask.Claim(ctx, s.machine.Disk, glance)
	if err != nil {
		return err
	}
	goal, done := s.hubGoal(), make(chan struct{})
	go func() {
		defer close(done)
		defer release()
		if err := s.withHub(work); ctx.Err() == nil && !errors.Is(err, hub.ErrOvertaken) {
			s.noteHubAttempt(goal, err)
		}
	}()
	if s.Hub.Work.Error == "" && !s.plan.HasWorkBesidesHub() {
		select {
		case <-done:
		case <-time.After(hubMoment):
		}
	}
	return nil
}

func (s *step) withHub(work func(hub.Link) error) error {
	return s.withOwnAPI(func(client *kube.Client) (err error) {
		link := hub.Link{Member: client, Patience: hubPatience, Say: s.log.Infof}
		if s.config.Hub != nil {
			if link.Hub, err = hub.Connect(s.machine.Network, s.config.Hub.Access, s.config.Environment(), s.config.CACerts); err != nil {
				return err
			}
			defer link.Hub.Close()
		}
		return work(link)
	})
}

func (s *step) noteHubAttempt(goal string, outcome error) {
	if outcome != nil {
		s.log.Errorf("The work with the hub failed: %v", outcome)
	}
	attempt := s.lastHubAttempt().Next(goal, time.Now(), outcome)
	attempt.Error = api.Redact(attempt.Error)
	data, err := json.Marshal(attempt)
	if err == nil {
		err = s.machine.Disk.Write(hubAttempt, data, 0o600)
	}
	if err != nil {
		s.log.Errorf("Cannot note how the work with the hub went: %v", err)
	}
}
