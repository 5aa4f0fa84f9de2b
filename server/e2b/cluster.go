package e2b

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"sandhub/session/wire"
)

// Cluster takes requests to other hubs. After an error from Serve or Place, nothing has been answered.
type Cluster interface {
	// Serve passes a request on to the hub that has a workspace, or else calls here.
	Serve(w http.ResponseWriter, r *http.Request, workspaceID string, here func()) error
	// Place passes a request on to the best hub for a new workspace from a snapshot or an image, or else calls here.
	Place(w http.ResponseWriter, r *http.Request, template string, here func()) error
	// Ask returns what Answer gives on each other hub.
	Ask(ctx context.Context, question string) []json.RawMessage
}

// atSandbox runs a handler on the hub that has a sandbox. It returns gone if none does.
func (a *Adapter) atSandbox(w http.ResponseWriter, r *http.Request, id string, gone error, handler func(*sandbox) error) error {
	failure := gone
	here := func() {
		if box := a.find(id); box != nil {
			failure = handler(box)
		}
	}
	workspaceID := a.workspaceOf(id)
	if a.Cluster == nil || workspaceID == "" {
		here()
		return failure
	}
	isHere := false
	err := a.Cluster.Serve(w, r, workspaceID, func() {
		isHere = true
		here()
	})
	if isHere || hasCode(err, wire.NotFound) {
		return failure
	}
	return err
}

// atBestNode runs a handler on the best hub for a new sandbox. body is what has been read of the request.
func (a *Adapter) atBestNode(w http.ResponseWriter, r *http.Request, body []byte, template string, handler func() error) (failure error) {
	if a.Cluster == nil {
		return handler()
	}
	own, err := a.snapshotsCalled(template)
	if err != nil {
		return err
	}
	if len(own) > 0 {
		template = own[0].ID
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if err := a.Cluster.Place(w, r, template, func() { failure = handler() }); err != nil {
		return err
	}
	return failure
}

// Adopt is for a workspace that has come from another hub, and may be a sandbox.
func (a *Adapter) Adopt(workspaceID string) {
	encoded, err := a.Router.Hub.E2BSandboxes.Find(workspaceID)
	a.warn("loading a sandbox", err)
	var stored record
	if w, err := a.Router.Hub.Workspace(workspaceID); err == nil && json.Unmarshal([]byte(encoded), &stored) == nil {
		a.add(w, stored)
	}
}

// question is what one hub asks of the others. One of its fields is set.
type question struct {
	List   *url.Values
	Signed *signedAddress
}

// Answer answers another hub's question.
func (a *Adapter) Answer(encoded string) any {
	var asked question
	_ = json.Unmarshal([]byte(encoded), &asked) // one from a later release gets no answer
	switch {
	case asked.List != nil:
		summaries, _ := a.summariesFor(*asked.List) // the other hub has checked the query
		return summaries
	case asked.Signed != nil:
		return a.signerOf(*asked.Signed)
	}
	return nil
}

func askOthers[T any](ctx context.Context, a *Adapter, asked question) (answers []T) {
	if a.Cluster == nil {
		return nil
	}
	encoded, _ := json.Marshal(asked) // it holds only strings
	for _, each := range a.Cluster.Ask(ctx, string(encoded)) {
		var answer T
		if json.Unmarshal(each, &answer) == nil {
			answers = append(answers, answer)
		}
	}
	return answers
}
