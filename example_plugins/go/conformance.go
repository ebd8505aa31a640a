package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	pb "hookgate.example/limit_searches/pb"
)

// The test behaviour that `hookgate conformance` expects.
var conformance = []handler{
	{&pb.Subscription{Hook: "before_tool_call", Handler: "obey", Kind: pb.Kind_KIND_ON}, obey},
	{&pb.Subscription{Hook: "message_received", Handler: "echo", Kind: pb.Kind_KIND_ON}, echo},
}

// For measuring the cost of one hop.
var noOpinion = []handler{{
	&pb.Subscription{Hook: "before_tool_call", Handler: "no_opinion", Kind: pb.Kind_KIND_ON},
	func(context.Context, *pb.Event, object) (*pb.Reply, error) {
		return &pb.Reply{Verdict: pb.Verdict_VERDICT_NO_OPINION}, nil
	},
}}

func obey(ctx context.Context, event *pb.Event, settings object) (*pb.Reply, error) {
	var name string
	call, err := parseToolCall(event)
	if err = cmp.Or(err, call.payload.get("toolName", &name)); err != nil {
		return nil, err
	}
	reply := &pb.Reply{Verdict: pb.Verdict_VERDICT_NO_OPINION}
	switch name {
	case "block":
		reply.Verdict, err = pb.Verdict_VERDICT_BLOCK, call.parameters.get("reason", &reply.Reason)
	case "ask":
		reply.Verdict, err = pb.Verdict_VERDICT_ASK, call.parameters.get("reason", &reply.Reason)
	case "rewrite":
		delete(call.parameters, "drop")
		reply.Payload, err = call.with("stamp", settings["stamp"])
	case "fail":
		err = errors.New("told to fail")
	case "sleep":
		var ms time.Duration
		err = call.parameters.get("ms", &ms)
		select {
		case <-time.After(ms * time.Millisecond):
		case <-ctx.Done():
		}
	}
	return reply, err
}

func echo(_ context.Context, event *pb.Event, _ object) (*pb.Reply, error) {
	var payload object
	err := json.Unmarshal(event.Payload, &payload)
	return &pb.Reply{Verdict: pb.Verdict_VERDICT_ANSWER, Answer: payload["message"]}, err
}
