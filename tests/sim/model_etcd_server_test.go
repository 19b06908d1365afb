package sim

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

// etcdClient is a connection to one etcd member.
type etcdClient struct {
	network
	noStreams
	address string
	tls     *tls.Config
}

// serve has the member's cluster answer, if the member is in touch with a quorum or the request is local.
func (e etcdClient) serve(ctx context.Context, method string, local bool, answer func(*host, *cluster) error) error {
	return e.connect(ctx, e.address, method, func(server *host) error {
		switch {
		case !server.up(etcdPod):
			return refused
		case !server.authority("etcd/ca").admits(clientOf(e.tls)):
			return errors.New("tls: bad certificate")
		case !local && !server.etcdHealthy():
			return errNoAnswer
		}
		return answer(server, server.servedCluster())
	})
}

func (e etcdClient) Invoke(ctx context.Context, method string, request, answer any, _ ...grpc.CallOption) error {
	_, local := request.(*pb.StatusRequest)
	if list, lists := request.(*pb.MemberListRequest); lists {
		local = !list.Linearizable
	}
	return e.serve(ctx, method, local, func(server *host, c *cluster) error {
		switch request := request.(type) {
		case *pb.StatusRequest:
			*answer.(*pb.StatusResponse) = server.etcdStatus(c)
		case *pb.CompactionRequest:
			return e.effect("compact etcd", func() error { c.compacted = true; return nil })
		case *pb.DefragmentRequest:
			return e.effect("defragment etcd on "+server.name, func() error { c.bloated[server.index] = c.bloated[server.index] && !c.compacted; return nil })
		case *pb.AlarmRequest:
			// The next write would raise it again.
			return e.effect("disarm etcd's alarm", func() error {
				c.full = request.MemberID != c.alarmed || slices.ContainsFunc(c.members, func(m member) bool { return c.bloated[m.host] && e.world.runs(c, m) })
				return nil
			})
		case *pb.MemberListRequest:
			for _, m := range c.members {
				h := e.world.hosts[m.host]
				listed := &pb.Member{ID: m.id, IsLearner: m.learner, PeerURLs: []string{"https://" + h.ip + ":2380"}}
				if m.started {
					listed.Name, listed.ClientURLs = h.name, []string{"https://" + h.ip + ":2379"}
				}
				list := answer.(*pb.MemberListResponse)
				list.Members = append(list.Members, listed)
			}
		case *pb.MemberRemoveRequest:
			i := slices.IndexFunc(c.members, func(m member) bool { return m.id == request.ID })
			if i < 0 {
				return rpctypes.ErrGRPCMemberNotFound
			}
			return e.effect("remove the etcd member on "+e.world.hosts[c.members[i].host].name, func() error {
				c.members = slices.Delete(c.members, i, i+1)
				return nil
			})
		}
		return nil
	})
}

func (h *host) etcdStatus(c *cluster) pb.StatusResponse {
	status := pb.StatusResponse{Header: &pb.ResponseHeader{MemberId: h.pods[etcdPod].data.Member}}
	if h.etcdHealthy() {
		status.Leader = c.members[0].id
	}
	if c.bloated[h.index] {
		status.DbSize = 2 << 30
	}
	if c.full {
		status.Errors = []string{(&pb.AlarmMember{MemberID: c.alarmed, Alarm: pb.AlarmType_NOSPACE}).String()}
	}
	return status
}

// fill has every member's database reach its quota with old versions of objects.
func (c *cluster) fill() {
	for _, e := range c.members {
		c.bloated[e.host] = true
	}
	c.full, c.compacted, c.alarmed = true, false, c.members[0].id
}

// NewStream is for a snapshot.
func (e etcdClient) NewStream(ctx context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	stream := &snapshotStream{}
	return stream, e.serve(ctx, method, false, func(_ *host, c *cluster) error {
		e.world.snapshots = append(e.world.snapshots, c.clone())
		content := must(json.Marshal(etcdData{Snapshot: len(e.world.snapshots)}))
		sum := sha256.Sum256(content)
		stream.parts = [][]byte{content, sum[:]}
		return nil
	})
}

type snapshotStream struct {
	grpc.ClientStream
	parts [][]byte
}

func (*snapshotStream) SendMsg(any) error { return nil }
func (*snapshotStream) CloseSend() error  { return nil }

func (s *snapshotStream) RecvMsg(answer any) error {
	if len(s.parts) == 0 {
		return io.EOF
	}
	answer.(*pb.SnapshotResponse).Blob, s.parts = s.parts[0], s.parts[1:]
	return nil
}
