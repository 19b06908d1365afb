package linux

import (
	"context"
	"encoding/binary"
	"math"
	"net"
	"net/netip"
	"slices"
	"time"

	"kairos-kubeadm/internal/machine"
)

const (
	largestDatagram = 2048
	// callAgain is how soon a question is repeated, since datagrams get lost.
	callAgain = 250 * time.Millisecond
)

func (Network) Hear(ctx context.Context, port int, answer func([]byte) []byte) error {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{Port: port})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	for buffer := make([]byte, largestDatagram); ctx.Err() == nil; {
		if length, from, err := socket.ReadFromUDPAddrPort(buffer); err == nil {
			if reply := answer(buffer[:length]); reply != nil {
				_, _ = socket.WriteToUDPAddrPort(reply, from) // The caller asks again.
			}
		}
	}
	return nil
}

func (n Network) Call(ctx context.Context, host string, port int, question []byte) (answers [][]byte) {
	// A firewall cannot tell the answer to a broadcast by its connection, so it has these ports open.
	var socket *net.UDPConn
	for own := port + 1; socket == nil && own <= port+machine.CallPorts; own++ {
		socket, _ = net.ListenUDP("udp", &net.UDPAddr{Port: own})
	}
	if socket == nil {
		return nil
	}
	defer func() { _ = socket.Close() }()
	targets := n.everyone()
	if host != "" {
		targets, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	for buffer := make([]byte, largestDatagram); ctx.Err() == nil; {
		for _, target := range targets {
			_, _ = socket.WriteToUDPAddrPort(question, netip.AddrPortFrom(target, uint16(port))) // One wire may be down.
		}
		for _ = socket.SetReadDeadline(time.Now().Add(callAgain)); ctx.Err() == nil; {
			length, err := socket.Read(buffer)
			if err != nil {
				break
			}
			answers = append(answers, slices.Clone(buffer[:length]))
		}
	}
	return answers
}

// everyone has the broadcast address of each IPv4 network, and the group of all nodes on each wire with IPv6.
func (n Network) everyone() (targets []netip.Addr) {
	devices, _ := n.Interfaces()
	for _, device := range devices {
		for _, prefix := range device.Prefixes {
			switch address := prefix.Addr(); {
			case !device.Up || !address.IsGlobalUnicast() || prefix.IsSingleIP() && address.Is4():
			case address.Is4():
				last := binary.BigEndian.Uint32(address.AsSlice()) | math.MaxUint32>>prefix.Bits()
				targets = append(targets, netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, last))))
			default:
				targets = append(targets, netip.IPv6LinkLocalAllNodes().WithZone(device.Name))
			}
		}
	}
	return slices.Compact(targets)
}
