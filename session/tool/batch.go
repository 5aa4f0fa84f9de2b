package tool

import (
	"context"

	"sandhub/session/wire"
)

func batchTools() []*Tool {
	// A batch itself changes nothing, but its calls may, and each is checked and wakes for itself.
	return []*Tool{define("batch", Passive|delegates, runBatch, "Makes several calls in order, up to the first error or failed command.")}
}

func runBatch(ctx context.Context, call *Call, args wire.Batch) (result wire.Answers, _ error) {
	for _, inner := range args.Calls {
		if inner.Tool == call.name {
			return result, wire.Invalid.Errorf("a batch cannot hold a batch; list its calls in this one")
		}
	}
	caller := call.caller.table.Caller(call.caller.grant, wire.Target{Workspace: call.Workspace.ID, Tree: call.Tree.Name})
	room := answerRoom
	for _, req := range args.Calls {
		inner := caller.Prepare(wire.Request{Tool: req.Tool, Arguments: req.Arguments})
		answer := inner.Dispatch(ctx, nil)
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		if answer.Error == nil {
			encoded, err := wire.EncodeResult(answer.Result)
			if err != nil || len(encoded.RawMessage) > room {
				answer = wire.Failure(wire.Limit, "the call ran, but the batch's answer has no room for its result; ask for less output, or split the batch")
			} else {
				answer.Result = encoded
				room = room - len(encoded.RawMessage)
			}
		}
		result.Answers = append(result.Answers, answer)
		if failed := answer.Error != nil || valueOr(inner.record.ExitCode, 0) != 0; failed && !args.KeepGoing {
			break
		}
	}
	return result, nil
}
