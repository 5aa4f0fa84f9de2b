// Package model presents a hub's tools to a language model. It has no tool's logic: it selects tools, adapts their
// schemas and their answers, and forwards calls.
//
// It keeps no list of tools. Each request asks the hub, so rights and skills are never out of date.
package model

import (
	"context"
	"encoding/json"

	"sandhub/session/wire"
)

// Hub calls a tool, and cancels the call when ctx ends. event may be nil. An error from the hub is a
// *wire.Error.
type Hub func(ctx context.Context, tool string, arguments json.RawMessage, event func(wire.Event)) (json.RawMessage, error)

// View is what one client sees of a hub.
type View struct {
	Hub Hub
	// All offers every tool with every argument. Without it, a client can reach no other workspace
	// and no setting, whatever the token behind Hub allows.
	All bool
}

// Tools lists the tools that the model may call.
func (v View) Tools(ctx context.Context) ([]wire.ModelTool, error) {
	tools, err := v.offered(ctx)
	described := []wire.ModelTool{}
	for _, tool := range tools {
		described = append(described, v.describe(tool))
	}
	return described, err
}

// Call makes a model's call. Its only error is that no such tool is offered. Any other is in the answer.
func (v View) Call(ctx context.Context, name string, given json.RawMessage) (wire.ModelAnswer, error) {
	kind := name
	var params []string
	if !isCore(name) {
		tool, err := v.find(ctx, name)
		if err != nil {
			return Failure(err), nil
		}
		if tool == nil {
			return wire.ModelAnswer{}, wire.UnknownTool.Errorf("no tool %.100q is offered; use one of those that are listed", name)
		}
		if isSkill(*tool) {
			kind = skillKind
			params = parameters(*tool)
		}
	}
	args, err := v.arguments(kind, params, given)
	if err == nil {
		err = v.checkSnapshot(ctx, kind, args.fields)
	}
	if err != nil {
		return Failure(err), nil
	}
	result, err := v.Hub(ctx, name, args.encode(), nil)
	if err != nil {
		return Failure(err), nil
	}
	return answer(kind, args, result), nil
}
