// Command xds asks an xDS server what it sends to proxies.
//
//	xds ADDRESS <requests.json >responses.json
//
// It reads a JSON list of DiscoveryRequests, sends each on a stream of its own, and prints the list
// of their first DiscoveryResponses.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"

	// These register the types of the resources that istiod sends.
	_ "github.com/cncf/xds/go/udpa/type/v1"
	_ "istio.io/api/envoy/extensions/stats"
	_ "istio.io/istio/pkg/config/xds"
	_ "istio.io/istio/pkg/dns/proto"
	_ "istio.io/istio/pkg/workloadapi"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) != 2 {
		return errors.New("usage: xds ADDRESS")
	}
	var requests []json.RawMessage
	if err := json.NewDecoder(os.Stdin).Decode(&requests); err != nil {
		return err
	}
	connection, err := grpc.NewClient(os.Args[1], grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	server := discovery.NewAggregatedDiscoveryServiceClient(connection)
	responses := make([]json.RawMessage, len(requests))
	for i, request := range requests {
		if responses[i], err = ask(server, request); err != nil {
			return fmt.Errorf("%w, in answer to %s", err, request)
		}
	}
	return json.NewEncoder(os.Stdout).Encode(responses)
}

func ask(server discovery.AggregatedDiscoveryServiceClient, text []byte) ([]byte, error) {
	var request discovery.DiscoveryRequest
	if err := protojson.Unmarshal(text, &request); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	stream, err := server.StreamAggregatedResources(ctx)
	if err != nil {
		return nil, err
	}
	if err := stream.Send(&request); err != nil {
		return nil, err
	}
	response, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(response)
}
