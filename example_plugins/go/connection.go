package main

import (
	"cmp"
	"context"
	"log"
	"math"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

const firstBackoff, maxBackoff = 20 * time.Millisecond, 500 * time.Millisecond

// stayAttached serves one stream after another, until `stopping` ends or the broker refuses.
func stayAttached(stopping context.Context, id string, handlers []handler) error {
	backoff, wasAccepted, told := firstBackoff, false, ""
	for {
		// A new connection each time, since gRPC's own backoff grows to two minutes.
		connection, err := dial()
		if err != nil {
			return err
		}
		accepted, err := attach(stopping, connection, id, handlers)
		connection.Close()
		if stopping.Err() != nil {
			return nil
		}
		if accepted {
			backoff, wasAccepted, told = firstBackoff, true, ""
		}
		switch status.Code(err) {
		case codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied:
			return err
		case codes.AlreadyExists:
			if !wasAccepted { // Or else the rival may be our own dead stream.
				return err
			}
		}
		if trouble := status.Convert(err).Message(); trouble != told {
			log.Printf("not attached: %s; still trying", trouble)
			told = trouble
		}
		time.Sleep(backoff/2 + rand.N(backoff/2))
		backoff = min(2*backoff, maxBackoff)
	}
}

// dial uses TLS beyond this machine always, and on loopback if a CA file is given.
func dial() (*grpc.ClientConn, error) {
	home, _ := os.UserHomeDir()
	target := cmp.Or(os.Getenv("HOOKGATE_ADDRESS"), "unix:"+home+"/.hookgate/gate.sock")
	caFile, security := os.Getenv("HOOKGATE_CA_FILE"), insecure.NewCredentials()
	path, isSocket := strings.CutPrefix(target, "unix:")
	host, _, err := net.SplitHostPort(target)
	switch {
	case isSocket:
		path, err = filepath.Abs(path)
		target = (&url.URL{Scheme: "unix", Path: path}).String()
	case err != nil: // It is not an address.
	case caFile != "":
		security, err = credentials.NewClientTLSFromFile(caFile, "")
	case host != "localhost" && !net.ParseIP(host).IsLoopback():
		security = credentials.NewTLS(nil)
	}
	if err != nil {
		return nil, err
	}
	return grpc.NewClient(target,
		grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
}
