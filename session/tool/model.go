package tool

import (
	"context"
	"encoding/json"

	"sandhub/session/call"
	"sandhub/session/model"
	"sandhub/session/wire"
)

func modelTools() []*call.Tool {
	return []*call.Tool{
		call.Define("model_tools", call.Reads|call.Passive, listModelTools, "Lists the tools that an agent needs, and the workspace's skills, as MCP offers them to a model."),
		call.Define("model_call", call.Passive|call.Delegates|call.Frequent, callForModel, "Makes a model's call of one of those tools, and gives the answer as text and images for the model. "+
			"The call reaches no other workspace and no setting, whatever the token allows."),
	}
}

// viewOf returns a view whose calls have records of their own.
func viewOf(c *call.Call) model.View {
	caller := c.Inner()
	return model.View{Hub: func(ctx context.Context, name string, arguments json.RawMessage, _ func(wire.Event)) (json.RawMessage, error) {
		inner := caller.Prepare(wire.Request{Tool: name, Arguments: arguments})
		answer := inner.Dispatch(ctx, nil)
		if inner.IsSecret() || wire.HoldsSecret(answer.Result) {
			c.MarkSecret()
		}
		if answer.Error != nil {
			return nil, answer.Error
		}
		return wire.Marshal(answer.Result)
	}}
}

func listModelTools(ctx context.Context, c *call.Call, _ wire.Target) (wire.ModelTools, error) {
	tools, err := viewOf(c).Tools(ctx)
	return wire.ModelTools{Tools: tools}, err
}

func callForModel(ctx context.Context, c *call.Call, args wire.ModelCall) (wire.ModelAnswer, error) {
	if excess := wire.CheckJSON([]byte(args.Arguments)); excess != nil {
		return model.Failure(excess), nil
	}
	answer, err := viewOf(c).Call(ctx, args.Name, json.RawMessage(args.Arguments))
	if err != nil {
		answer = model.Failure(err)
	}
	answer.Structured = nil
	return answer, ctx.Err()
}
