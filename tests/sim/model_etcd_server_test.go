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

// serve has the member's cluster answer, if the member is in touch with a quorum.
func (e etcdClient) serve(ctx context.Context, method string, answer func(*cluster) error) error {
	return e.connect(ctx, e.address, method, func(server *host) error {
		switch {
		case !server.up(etcdPod):
			return refused
		case !server.authority("etcd/ca").admits(clientOf(e.tls)):
			return errors.New("tls: bad certificate")
		case !server.etcdHealthy():
			return errNoAnswer
		}
		return answer(server.servedCluster())
	})
}

func (e etcdClient) Invoke(ctx context.Context, method string, request, answer any, _ ...grpc.CallOption) error {
	return e.serve(ctx, method, func(c *cluster) error {
		switch request := request.(type) {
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

// NewStream is for a snapshot.
func (e etcdClient) NewStream(ctx context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	stream := &snapshotStream{}
	return stream, e.serve(ctx, method, func(c *cluster) error {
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
