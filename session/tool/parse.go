package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"go.yaml.in/yaml/v3"

	"sandhub/hub/stream"
	"sandhub/session/wire"
)

// maxParsed bounds the JSON that output becomes, which YAML's aliases could make huge.
const maxParsed = 8 << 20

var errParsedTooLarge = fmt.Errorf("the data is above %d MiB; write it to a file, and select from it", maxParsed>>20)

// parseOutput reads all of a job's stdout, whatever the answer shows of it.
func parseOutput(log *stream.Log, format string, clean bool) (json.RawMessage, error) {
	whole := log.Read(nil, 0, stream.Keep)
	if whole.Offset > 0 {
		return nil, fmt.Errorf("stdout is %d bytes, and only its last %d are kept; write it to a file, and select from it", whole.Next(), len(whole.Data))
	}
	if clean {
		whole.Data = stream.Clean(whole.Data)
	}
	return parse(whole.Data, format)
}

func parse(data []byte, format string) (parsed json.RawMessage, err error) {
	data = bytes.ToValidUTF8(bytes.TrimPrefix(data, []byte("\uFEFF")), []byte("\uFFFD"))
	var value any
	switch format {
	case "json":
		value, err = parseJSON(data, 1)
	case "jsonl":
		value, err = parseLines(data)
	default:
		value, err = parseYAML(data)
	}
	if err == nil {
		parsed, err = wire.Marshal(value)
	}
	if err == nil && len(parsed) > maxParsed {
		err = errParsedTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("stdout as %s: %.500s", format, err.Error())
	}
	return parsed, nil
}

// parseJSON keeps the text, so numbers keep all their digits.
func parseJSON(data []byte, firstLine int) (value json.RawMessage, err error) {
	err = json.Unmarshal(data, &value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", firstLine+bytes.Count(data[:max(0, syntax.Offset-1)], []byte("\n")), err)
	}
	return value, err
}

func parseLines(data []byte) ([]json.RawMessage, error) {
	values, number := []json.RawMessage{}, 0
	for line := range bytes.Lines(data) {
		if number++; len(bytes.TrimSpace(line)) > 0 {
			value, err := parseJSON(line, number)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
	}
	return values, nil
}

// parseYAML returns one document as itself, and several as an array.
func parseYAML(data []byte) (any, error) {
	var documents []any
	room := maxParsed
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if !fitForJSON(&node, &room, 0) {
			return nil, errParsedTooLarge
		}
		var document any
		if err := node.Decode(&document); err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	if len(documents) == 1 {
		return documents[0], nil
	}
	return documents, nil
}

// fitForJSON makes strings of keys, dates and the numbers that JSON lacks. It reports false if the
// node, with its aliases expanded, needs more than room.
func fitForJSON(node *yaml.Node, room *int, depth int) bool {
	if *room -= len(node.Value) + 2; *room < 0 || depth > 1000 {
		return false
	}
	if node.Alias != nil {
		return fitForJSON(node.Alias, room, depth+1)
	}
	var number float64
	if node.Tag == "!!timestamp" || node.Tag == "!!float" && node.Decode(&number) == nil && (math.IsNaN(number) || math.IsInf(number, 0)) {
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Tag != "!!merge" {
			child.Tag = "!!str"
		}
		if !fitForJSON(child, room, depth+1) {
			return false
		}
	}
	return true
}
