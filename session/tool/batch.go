package tool

import (
	"context"

	"sandhub/session/call"
	"sandhub/session/wire"
)

func batchTools() []*call.Tool {
	// A batch itself changes nothing, but its calls may. Each of them is checked, and wakes the workspace, on its own.
	return []*call.Tool{call.Define("batch", call.Passive|call.Delegates, runBatch, "Makes several calls in order, up to the first error or failed command.")}
}

func runBatch(ctx context.Context, c *call.Call, args wire.Batch) (result wire.Answers, _ error) {
	for _, inner := range args.Calls {
		if inner.Tool == "batch" {
			return result, wire.Invalid.Errorf("a batch cannot hold a batch; list its calls in this one")
		}
	}
	caller := c.Inner()
	room := answerRoom
	for _, req := range args.Calls {
		inner := caller.Prepare(wire.Request{Tool: req.Tool, Arguments: req.Arguments})
		answer := inner.Dispatch(ctx, nil)
		if inner.IsSecret() {
			c.MarkSecret()
		}
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		if answer.Error == nil {
			encoded, err := wire.EncodeResult(answer.Result)
			if err != nil || len(encoded.RawMessage) > room {
				answer = wire.Failure(wire.Limit, "the call ran, but the batch's answer has no room for its result; ask for less output, or split the batch")
			} else {
				answer.Result = encoded
				room -= len(encoded.RawMessage)
			}
		}
		result.Answers = append(result.Answers, answer)
		failed := answer.Error != nil || valueOr(inner.Record.ExitCode, 0) != 0
		if failed && !args.KeepGoing {
			break
		}
	}
	return result, nil
}
