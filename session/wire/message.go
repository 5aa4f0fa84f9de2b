// Package wire defines the protocol as plain types, for both the hub and its clients: messages, error
// codes, and each tool's arguments and result.
//
// Struct tags define each field completely:
//   - json gives the field's name. A field without omitempty is required.
//   - jsonschema describes the field.
//   - range, enum and default are checked and applied before a tool runs.
//   - hint says what to do about a value that is out of range.
//   - holds marks a "path" or a "secret". The policy checks paths. No record has an argument
//     that is a secret, and an answer with one is never written to disk.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"
)

const (
	// MaxMessage is the largest size of a message in either direction, in bytes.
	MaxMessage = 16 << 20
	// MaxOpenCalls is how many calls with an id a session can have open.
	MaxOpenCalls = 256
	maxID        = 1024
)

// ID is a call's id as JSON text, or empty for none.
type ID string

// Request is a message from a client: a call, or the cancellation of one.
type Request struct {
	ID        ID
	Tool      string
	Arguments json.RawMessage
	Key       string
	Cancel    ID
}

// Answer is the last message of a call. Exactly one of its fields is set.
type Answer struct {
	Result any    `json:"result,omitempty"`
	Error  *Error `json:"error,omitempty"`
}

// Failure returns the answer that reports an error.
func Failure(code Code, format string, args ...any) Answer {
	return Answer{Error: code.Errorf(format, args...)}
}

// Marshal is json.Marshal without the escaping that only HTML needs.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Encode returns the answer as a message. If the answer cannot be sent, the message is an error that says why.
func (a Answer) Encode(id ID) []byte {
	body, err := Marshal(a)
	if err != nil {
		return Failure(Internal, "the call ran, but its result cannot be encoded: %v", err).Encode(id)
	}
	if len(body)+maxID+16 > MaxMessage {
		return Failure(Limit, "the call ran, but its answer is above the limit of 16 MiB; ask for less at a time").Encode(id)
	}
	if id == "" {
		return body
	}
	return append(appendOpening(make([]byte, 0, len(body)+len(id)+8), id), body[1:]...)
}

func appendOpening(dst []byte, id ID) []byte {
	if id == "" {
		return append(dst, '{')
	}
	return append(append(append(dst, `{"id":`...), id...), ',')
}

const example = `a call looks like {"id": 1, "tool": "exec", "arguments": {"cmd": "ls"}}`

// Decode yields the requests in a frame. A request that comes with an error has its ID set, if the ID is known.
// Decode stops at a syntax error, because it cannot tell where the next message starts.
func Decode(frame []byte) iter.Seq2[Request, *Error] {
	return func(yield func(Request, *Error) bool) {
		if !utf8.Valid(frame) {
			yield(Request{ID: PeekID(frame)}, Invalid.Errorf(`the message is not UTF-8; send other bytes with "encoding": "base64"`))
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(frame))
		withinLimits := CheckJSON(frame) == nil
		for {
			start := decoder.InputOffset()
			fields, err := decodeFields(decoder, withinLimits)
			excess, tooMuch := errors.AsType[*Error](err)
			_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
			switch {
			case errors.Is(err, io.EOF):
				return
			case tooMuch:
				if !yield(Request{ID: PeekID(frame[start:])}, excess) {
					return
				}
			case wrongType:
				yield(Request{}, Invalid.Errorf("the message is not a JSON object; %s", example))
				return
			case err != nil:
				// encoding/json has its own depth limit. A call that exceeds it must still get an answer.
				id := PeekID(frame[start:])
				if depth, _ := MeasureJSON(frame[start:]); depth > MaxDepth && id != "" {
					yield(Request{ID: id}, CheckJSON(frame[start:]))
					return
				}
				yield(Request{}, Invalid.Errorf("the message is not JSON (%v), and the rest of its frame is ignored; %s", err, example))
				return
			case !yield(requestOf(fields)):
				return
			}
		}
	}
}

// decodeFields reads the next message of a frame. Unless the whole frame is within the JSON
// limits, it checks the message first.
func decodeFields(decoder *json.Decoder, withinLimits bool) (fields map[string]json.RawMessage, err error) {
	if withinLimits {
		err = decoder.Decode(&fields)
		return fields, err
	}
	var message json.RawMessage
	if err := decoder.Decode(&message); err != nil {
		return nil, err
	}
	if excess := CheckJSON(message); excess != nil {
		return nil, excess
	}
	err = json.Unmarshal(message, &fields)
	return fields, err
}

func requestOf(fields map[string]json.RawMessage) (req Request, _ *Error) {
	var ok bool
	if req.ID, ok = idOf(fields["id"]); !ok {
		return req, Invalid.Errorf("id must be a number or a string, of at most %d bytes", maxID)
	}
	for name, value := range fields {
		problem := ""
		switch name {
		case "id":
		case "cancel":
			if req.Cancel, ok = idOf(value); !ok {
				problem = "must be the id of a call"
			}
		case "tool":
			if json.Unmarshal(value, &req.Tool) != nil {
				problem = "must be a string"
			}
		case "key":
			if json.Unmarshal(value, &req.Key) != nil {
				problem = "must be a string"
			}
		case "arguments":
			req.Arguments = value
		default:
			problem = fmt.Sprintf("is not a field of a message, which has id, tool, arguments and key, or cancel; %s", example)
		}
		if problem != "" {
			return Request{ID: req.ID}, Invalid.Errorf("%.100q %s", name, problem)
		}
	}
	if (req.Tool == "") == (req.Cancel == "") {
		return Request{ID: req.ID}, Invalid.Errorf("a message has either tool or cancel; %s", example)
	}
	return req, nil
}

func idOf(value json.RawMessage) (ID, bool) {
	if len(value) == 0 || value[0] == 'n' {
		return "", true
	}
	if first := value[0]; len(value) > maxID || !utf8.Valid(value) || first != '"' && first != '-' && (first < '0' || first > '9') {
		return "", false
	}
	return ID(value), true
}

// PeekID returns the id of a message that cannot be decoded, if the id comes before the error.
func PeekID(start []byte) ID {
	decoder := json.NewDecoder(bytes.NewReader(start[:min(len(start), 4*maxID)]))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return ""
	}
	for {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			return ""
		}
		if name == "id" {
			id, _ := idOf(value)
			return id
		}
	}
}
