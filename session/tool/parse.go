package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"sandhub/hub/stream"
	"sandhub/hub/workspace"
	"sandhub/hub/yamljson"
	"sandhub/session/wire"
)

// parseOutput reads all of a job's stdout, whatever the answer shows of it.
func parseOutput(ctx context.Context, lease *workspace.Lease, log *stream.Log, format string, clean bool) (parsed json.RawMessage, err error) {
	whole := log.Read(nil, 0, stream.MaxKept)
	if whole.Offset > 0 {
		return nil, fmt.Errorf("stdout is %d bytes, and only its last %d are kept; write it to a file, and select from it", whole.Next(), len(whole.Data))
	}
	if clean {
		whole.Data = stream.Clean(whole.Data)
	}
	data := bytes.ToValidUTF8(bytes.TrimPrefix(whole.Data, []byte("\uFEFF")), []byte("\uFFFD"))
	switch format {
	case "json":
		parsed, err = appendJSON(nil, data, 1)
	case "jsonl":
		parsed, err = parseLines(ctx, data)
	default:
		parsed, err = parseYAML(ctx, lease, data)
	}
	if err == nil && len(parsed) > yamljson.MaxJSON {
		err = yamljson.ErrTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("stdout as %s: %.500s", format, err.Error())
	}
	return parsed, nil
}

// appendJSON keeps the text, so numbers keep all their digits.
func appendJSON(dst, data []byte, firstLine int) ([]byte, error) {
	if depth, _ := wire.MeasureJSON(data); depth > wire.MaxDepth {
		return nil, fmt.Errorf("the data nests %d deep, above the limit of %d", depth, wire.MaxDepth)
	}
	out := bytes.NewBuffer(dst)
	if json.Compact(out, data) == nil {
		return out.Bytes(), nil
	}
	err := json.Unmarshal(data, new(json.RawMessage)) // unlike Compact, it says where the error is
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", firstLine+bytes.Count(data[:max(0, syntax.Offset-1)], []byte("\n")), err)
	}
	return nil, err
}

func parseLines(ctx context.Context, data []byte) (parsed []byte, err error) {
	parsed = []byte("[")
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(parsed) > 1 {
			parsed = append(parsed, ',')
		}
		if parsed, err = appendJSON(parsed, line, number); err != nil {
			return nil, err
		}
	}
	return append(parsed, ']'), nil
}

func parseYAML(ctx context.Context, lease *workspace.Lease, data []byte) ([]byte, error) {
	out, code, err := lease.RunHelper(ctx, yamljson.Argument, data, yamljson.MaxJSON+1)
	switch {
	case err != nil:
		return nil, err
	case len(out) > yamljson.MaxJSON:
		return nil, yamljson.ErrTooLarge
	case code == yamljson.FailureCode:
		return nil, errors.New(string(out))
	case code != 0:
		return nil, fmt.Errorf("the parser ended with the exit code %d, as it does at the workspace's memory_mb or pids; raise those, or print less", code)
	}
	return appendJSON(nil, out, 1) // it comes from the sandbox
}
