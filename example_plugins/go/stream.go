package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	pb "hookgate.example/limit_searches/pb"
)

const packedBytes = 512 << 10

// A session is one stream's state. None of it carries over to the next stream.
type session struct {
	ctx        context.Context
	handlers   []handler
	settings   object
	maxPayload int
	outbox     chan *pb.AttachRequest
	running    sync.Map // From a call's id to its context.CancelFunc.
}

// attach serves one stream. It returns whether the broker accepted it, and why it ended.
func attach(stopping context.Context, connection *grpc.ClientConn, id string, handlers []handler) (bool, error) {
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	if token := strings.TrimSpace(os.Getenv("HOOKGATE_TOKEN")); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	// Until the broker accepts, there is nothing to finish before stopping.
	keepOpen := context.AfterFunc(stopping, hangUp)
	defer keepOpen()
	stream, err := pb.NewPluginServiceClient(connection).Attach(ctx)
	if err != nil {
		return false, err
	}
	s := &session{ctx: ctx, handlers: handlers, outbox: make(chan *pb.AttachRequest, 256)}
	go s.write(stream)
	register := &pb.Register{Id: id, Version: "1.0.0"}
	for _, h := range handlers {
		register.Subscriptions = append(register.Subscriptions, h.subscription)
	}
	s.send(&pb.AttachRequest{Register: register})

	frame, err := stream.Recv()
	if err != nil {
		return false, err
	}
	if err := json.Unmarshal(frame.Accepted.GetSettings(), &s.settings); err != nil {
		return false, err
	}
	s.maxPayload = int(frame.Accepted.MaxPayloadBytes)
	log.Printf("plugin %q is attached", id)
	keepOpen()
	defer context.AfterFunc(stopping, func() { s.send(&pb.AttachRequest{Goodbye: &pb.Goodbye{}}) })()
	for ; err == nil; frame, err = stream.Recv() {
		s.receive(frame)
	}
	return true, err
}

func (s *session) receive(frame *pb.AttachResponse) {
	for _, call := range frame.Calls {
		ctx, cancel := context.WithTimeout(s.ctx, time.Duration(call.TimeoutMs)*time.Millisecond)
		s.running.Store(call.Id, cancel)
		go func() {
			defer cancel()
			defer s.running.Delete(call.Id)
			reply, err := s.run(ctx, call)
			if err != nil {
				// The text is never empty, and is valid in a proto string.
				reply = &pb.Reply{Error: fmt.Sprintf("%s: %.4000q", call.Handler, err)}
			}
			if reply.Id = call.Id; ctx.Err() == nil {
				s.send(&pb.AttachRequest{Replies: []*pb.Reply{reply}})
			}
		}()
	}
	for _, id := range frame.Cancelled {
		if cancel, found := s.running.Load(id); found {
			cancel.(context.CancelFunc)()
		}
	}
	if frame.Ping != nil {
		s.send(&pb.AttachRequest{Pong: &pb.Pong{}})
	}
}

// run keeps a handler's fault to its own call: a panic or a huge frame would fail all the others.
func (s *session) run(ctx context.Context, call *pb.Call) (reply *pb.Reply, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	for _, h := range s.handlers {
		if h.subscription.Hook == call.Event.Hook && h.subscription.Handler == call.Handler {
			reply, err = h.run(ctx, call.Event, s.settings)
			if err == nil && max(len(reply.Payload), len(reply.Answer)) > s.maxPayload {
				err = fmt.Errorf("the reply is over the limit of %d bytes", s.maxPayload)
			}
			return reply, err
		}
	}
	return nil, errors.New("no such handler")
}

func (s *session) send(frame *pb.AttachRequest) {
	select {
	case s.outbox <- frame:
	case <-s.ctx.Done():
	}
}

// write is the stream's one writer. It packs what has queued up into one frame.
func (s *session) write(stream pb.PluginService_AttachClient) {
	for {
		select {
		case frame := <-s.outbox:
			// Send does not wait for the network, so no queue forms unless ready handlers go first.
			runtime.Gosched()
			for size := proto.Size(frame); len(s.outbox) > 0 && size < packedBytes; {
				next := <-s.outbox
				size += proto.Size(next)
				proto.Merge(frame, next)
			}
			_ = stream.Send(frame) // If this fails, Recv is about to say why.
		case <-s.ctx.Done():
			return
		}
	}
}
