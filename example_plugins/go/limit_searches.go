package main

import (
	"cmp"
	"context"
	"fmt"
	"unicode/utf8"

	pb "hookgate.example/limit_searches/pb"
)

var limitSearches = []handler{{
	&pb.Subscription{Hook: "before_tool_call", Handler: "cap_count", Kind: pb.Kind_KIND_ON, Match: []string{"web_search"}},
	capCount,
}, {
	// A guard, so that no later rewrite can lengthen the query unseen.
	&pb.Subscription{Hook: "before_tool_call", Handler: "block_long_query", Kind: pb.Kind_KIND_GUARD, Match: []string{"web_search"}},
	blockLongQuery,
}}

// capCount lowers the number of results that a search asks for.
func capCount(_ context.Context, event *pb.Event, settings object) (*pb.Reply, error) {
	var count, most float64 = 0, 10
	call, err := parseToolCall(event)
	if err = cmp.Or(err, call.parameters.get("count", &count), settings.get("max_count", &most)); err != nil {
		return nil, err
	}
	reply := &pb.Reply{Verdict: pb.Verdict_VERDICT_NO_OPINION}
	if count > most {
		reply.Payload, err = call.with("count", most)
	}
	return reply, err
}

// blockLongQuery keeps whole documents from being sent to a search engine.
func blockLongQuery(_ context.Context, event *pb.Event, settings object) (*pb.Reply, error) {
	query, most := "", 300
	call, err := parseToolCall(event)
	if err = cmp.Or(err, call.parameters.get("query", &query), settings.get("max_query", &most)); err != nil {
		return nil, err
	}
	if utf8.RuneCountInString(query) > most {
		reason := fmt.Sprintf("a query may have at most %d characters", most)
		return &pb.Reply{Verdict: pb.Verdict_VERDICT_BLOCK, Reason: reason}, nil
	}
	return &pb.Reply{Verdict: pb.Verdict_VERDICT_NO_OPINION}, nil
}
