// Package behaviour adds the result of an external estimator to a graph: figures, such as a cost, for each
// resource under a given level of traffic.
//
// Sluice computes no figure itself. The graph gets either the estimator's figures or a [Failure], and never a
// zero in place of an unknown value.
package behaviour

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/graph"
)

// EngineVariable is the environment variable that holds the estimator's URL or command.
const EngineVariable = "SLUICE_BEHAVIOUR_ENGINE"

// Timeout bounds one request to the estimator.
const Timeout = 30 * time.Second

// protocolVersion identifies the format of the request and the response.
const protocolVersion = "behaviour/v1"

// The values of [Failure.Cause].
const (
	causeNoEngine    = "no-engine"
	causeUnreachable = "unreachable"
	causeTimeout     = "timeout"
	causeFailed      = "failed"
	causeBadResponse = "bad-answer"
)

// Failure explains why a graph has no prediction. The JSON calls it "refusal".
type Failure struct {
	// Cause is no-engine, unreachable, timeout, failed or bad-answer.
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
}

type request struct {
	ProtocolVersion string       `json:"request"`
	Traffic         string       `json:"traffic"`
	Nodes           []graph.Node `json:"nodes"`
	Edges           []graph.Edge `json:"edges"`
}

type response struct {
	summary
	// Figures maps a node ID to its figures by name.
	Figures map[string]map[string]json.RawMessage `json:"figures"`
}

// summary is the part of a response that is stored in [graph.Meta].
type summary struct {
	Engine  string          `json:"engine"`
	Version string          `json:"version"`
	Traffic string          `json:"traffic"`
	Total   json.RawMessage `json:"total,omitempty"`
	// Declined lists the nodes for which the estimator has no figures. It maps each node's ID to the reason.
	Declined map[string]string `json:"declined,omitempty"`
}

// failureSummary is stored in [graph.Meta] instead of a summary.
type failureSummary struct {
	Traffic string   `json:"traffic"`
	Failure *Failure `json:"refusal"`
}

// AddPrediction sends g and traffic to the estimator, and stores the returned figures in g. engine is a URL or
// a command. If the request fails, AddPrediction stores the failure in g.Meta and returns it. Otherwise it returns nil.
// g must be normalized and redacted. Sluice does not interpret traffic.
func AddPrediction(ctx context.Context, g *graph.Graph, engine, traffic string) *Failure {
	prediction, failure := queryEngine(ctx, strings.TrimSpace(engine), newRequest(g, traffic))
	if failure != nil {
		g.Meta.Behaviour = encodeJSON(failureSummary{Traffic: traffic, Failure: failure})
		return failure
	}
	for i := range g.Nodes {
		if figures := prediction.Figures[g.Nodes[i].ID]; len(figures) > 0 {
			g.Nodes[i].SetAttribute(graph.AttrBehaviour, encodeJSON(figures))
		}
	}
	prediction.Traffic = traffic
	g.Meta.Behaviour = encodeJSON(prediction.summary)
	return nil
}

func encodeJSON(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // This package's types hold nothing that Marshal rejects.
	return encoded
}

// newRequest returns the prediction request for g and traffic. It omits the nodes that serve no traffic (Ops, CI jobs,
// and resources that are disabled or not deployed yet) and their edges. It does not call [graph.Graph.Normalize],
// because that would also modify the attributes that the request's nodes share with g.
func newRequest(g *graph.Graph, traffic string) request {
	nodes := slices.DeleteFunc(slices.Clone(g.Nodes), func(node graph.Node) bool {
		isUndeployed := node.Status == graph.StatusPending || node.Disabled && node.Status == ""
		return node.Language != graph.LanguageTerraform || isUndeployed
	})
	isSent := indexNodeIDs(nodes)
	edges := slices.DeleteFunc(slices.Clone(g.Edges), func(edge graph.Edge) bool {
		return !isSent[edge.From] || !isSent[edge.To]
	})
	return request{ProtocolVersion: protocolVersion, Traffic: traffic, Nodes: nodes, Edges: edges}
}

func indexNodeIDs(nodes []graph.Node) map[string]bool {
	ids := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		ids[node.ID] = true
	}
	return ids
}

// queryEngine sends query to the estimator, and returns the validated response. engine is its HTTP URL or its
// command line. It returns a [Failure] if engine is empty, fails, exceeds [Timeout], or sends an invalid response.
func queryEngine(ctx context.Context, engine string, query request) (response, *Failure) {
	if engine == "" {
		return response{}, &Failure{
			Cause:  causeNoEngine,
			Reason: EngineVariable + " is not set",
			Remedy: "set the variable to the URL or the command of an estimator; Sluice does not include one",
		}
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	sendRequest := runCommand
	if strings.HasPrefix(engine, "http://") || strings.HasPrefix(engine, "https://") {
		sendRequest = postRequest
	}
	body, failure := sendRequest(ctx, engine, encodeJSON(query))
	if failure != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failure = &Failure{
			Cause:  causeTimeout,
			Reason: fmt.Sprintf("the estimator did not respond within %s", Timeout),
			Remedy: "reduce the estimator's response time, or pass --env WORKSPACE to send fewer roots",
		}
	}
	if failure != nil {
		return response{}, failure
	}
	prediction, err := parseResponse(body, query.Nodes)
	if err != nil {
		return response{}, &Failure{
			Cause:  causeBadResponse,
			Reason: "the estimator's response is invalid: " + err.Error(),
			Remedy: "make the estimator respond in the format that the manual describes for --traffic",
		}
	}
	return prediction, nil
}

// parseResponse parses body as the estimator's response. It returns an error if a required field is missing, if
// a node both has figures and is declined, or if a node is not in sentNodes.
func parseResponse(body []byte, sentNodes []graph.Node) (response, error) {
	var parsed response
	if err := json.Unmarshal(body, &parsed); err != nil {
		return response{}, err
	}
	if parsed.Engine == "" || parsed.Version == "" {
		return response{}, errors.New(`the field "engine" or "version" is missing`)
	}
	if parsed.Figures == nil && parsed.Declined == nil {
		return response{}, errors.New(`neither "figures" nor "declined" is present`)
	}
	isSent := indexNodeIDs(sentNodes)
	for _, id := range append(slices.Sorted(maps.Keys(parsed.Figures)), slices.Sorted(maps.Keys(parsed.Declined))...) {
		if _, isDeclined := parsed.Declined[id]; isDeclined && len(parsed.Figures[id]) > 0 {
			return response{}, fmt.Errorf(`node %q is in both "figures" and "declined"`, id)
		}
		if !isSent[id] {
			return response{}, fmt.Errorf("node %q was not in the request", id)
		}
	}
	return parsed, nil
}
