// A hookgate plugin made from the generated stubs alone. See README.md.
package main

//go:generate buf generate

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	pb "hookgate.example/limit_searches/pb"
)

// A handler runs once for each call, on a goroutine of its own. Its context ends when nobody waits
// for the reply any longer.
type handler struct {
	subscription *pb.Subscription
	run          func(ctx context.Context, event *pb.Event, settings object) (*pb.Reply, error)
}

// The argument chooses the handlers.
var modes = map[string][]handler{
	"":            limitSearches,
	"conformance": conformance,
	"no-opinion":  noOpinion,
}

func main() {
	log.SetFlags(0)
	handlers, known := modes[strings.Join(os.Args[1:], " ")]
	if !known {
		log.Fatal("usage: limit_searches [conformance | no-opinion]")
	}
	stopping, restore := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(stopping, restore) // So that a second signal ends the process at once.
	id := cmp.Or(os.Getenv("HOOKGATE_PLUGIN_ID"), "limit_searches")
	if err := stayAttached(stopping, id, handlers); err != nil {
		log.Fatalf("plugin %q stops: %v", id, err)
	}
}
