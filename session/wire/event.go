package wire

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strconv"
	"time"
)

// maxEvent keeps an output event below the 65,535 bytes at which websocat splits a message.
const maxEvent = 65_000

// Event is a message that a call sends before its answer.
type Event interface{ EventName() string }

// Streams names a command's two streams.
var Streams = [2]string{"stdout", "stderr"}

// Output is a piece of a stream. In JSON, its data is a string.
type Output struct {
	Stream string `json:"stream"`
	Offset int64  `json:"offset" jsonschema:"the offset of the first byte in the stream"`
	// Next is the offset after the piece. If Data was cleaned, Next can differ from Offset + len(Data).
	Next   int64  `json:"next" jsonschema:"the offset to resume from"`
	Data   []byte `json:"data"`
	Base64 bool   `json:"-"`
}

// Gap reports bytes of a stream that are no longer kept.
type Gap struct {
	Stream string `json:"stream"`
	From   int64  `json:"from"`
	To     int64  `json:"to"`
}

// Started gives the id of a job that has stdin_open or announce.
type Started struct {
	Process string `json:"process"`
	PID     int    `json:"pid,omitempty" jsonschema:"its process id in the sandbox, unless the program could not be run"`
}

// Retrying says that a job runs again. Its offsets restart at 0.
type Retrying struct {
	Attempt int `json:"attempt"`
}

// Display is rich output, as in Jupyter.
type Display struct {
	Data      map[string]json.RawMessage `json:"data" jsonschema:"the output in each format, by MIME type; images are base64"`
	Metadata  map[string]json.RawMessage `json:"metadata"`
	DisplayID string                     `json:"display_id,omitempty" jsonschema:"the name under which the output can be updated"`
	Update    bool                       `json:"update,omitempty" jsonschema:"this replaces the earlier outputs with its display_id, and is not shown by itself"`
	IsValue   bool                       `json:"is_value,omitempty" jsonschema:"this shows the cell's value"`
}

// ClearOutput removes what a cell has shown and printed so far.
type ClearOutput struct {
	Wait bool `json:"wait" jsonschema:"remove it only when the next output comes"`
}

// Text returns the text/plain format, or "".
func (d Display) Text() (text string) {
	_ = json.Unmarshal(d.Data["text/plain"], &text)
	return text
}

// InputRequest says that a cell waits for kernel_input.
type InputRequest struct {
	Prompt   string `json:"prompt"`
	Password bool   `json:"password"`
}

// Change is something that happened to a path.
type Change struct {
	Path string `json:"path"`
	Op   string `json:"op" jsonschema:"create, write or remove, and with all also rename and chmod; overflow if changes were missed"`
}

// Call is an entry of the history.
type Call struct {
	ID         string    `json:"call,omitempty" jsonschema:"the call's id, for call_get and call_attach"`
	Tool       string    `json:"tool"`
	By         string    `json:"by" jsonschema:"the token's name"`
	Summary    string    `json:"summary" jsonschema:"the start of the command or code"`
	StartedAt  time.Time `json:"started_at" jsonschema:"the start time, which is unique to this call"`
	DurationMS int64     `json:"duration_ms"`
	Tree       string    `json:"tree,omitempty"`
	Process    string    `json:"process,omitempty" jsonschema:"the id of the job, cell or process, for the process_* tools"`
	ExitCode   *int      `json:"exit_code,omitempty"`
	Status     string    `json:"status,omitempty" jsonschema:"a cell's status, or timeout if a job reached its time limit"`
	Error      Code      `json:"error,omitempty"`
	Running    bool      `json:"running,omitempty"`
}

// Activity is something that happened in a workspace.
type Activity struct {
	Kind      string `json:"kind" jsonschema:"call, process, kernel, workspace, skill, snapshot, network or secret"`
	State     string `json:"state" jsonschema:"created, started, ended, updated, suspended, stopped, died, saved, restored, deleted, refused or used"`
	Workspace string `json:"workspace,omitempty" jsonschema:"the workspace's id"`
	Call
	Kernel  string   `json:"kernel,omitempty"`
	Secrets []string `json:"secrets,omitempty" jsonschema:"the names of the secrets that a request has used"`
	Paused  bool     `json:"paused,omitempty" jsonschema:"the workspace that has stopped keeps its memory"`
	Missed  int      `json:"missed,omitempty" jsonschema:"how many activities were dropped before this one, because the client read too slowly"`
}

func (Output) EventName() string        { return "output" }
func (Gap) EventName() string           { return "gap" }
func (Started) EventName() string       { return "started" }
func (Retrying) EventName() string      { return "retry" }
func (Display) EventName() string       { return "display" }
func (ClearOutput) EventName() string   { return "clear_output" }
func (InputRequest) EventName() string  { return "input_request" }
func (Change) EventName() string        { return "change" }
func (Activity) EventName() string      { return "activity" }
func (WorkspaceMove) EventName() string { return "move" }
func (Progress) EventName() string      { return "progress" }

// Events has a value of each type of event.
var Events = []Event{Output{}, Gap{}, Started{}, Retrying{}, Display{}, ClearOutput{}, InputRequest{}, Change{}, Activity{}, Progress{}, WorkspaceMove{}}

// DecodeEvent returns nil for an event that this release does not know.
func DecodeEvent(name string, body []byte) Event {
	for _, kind := range Events {
		if event := reflect.New(reflect.TypeOf(kind)); kind.EventName() == name && json.Unmarshal(body, event.Interface()) == nil {
			return event.Elem().Interface().(Event)
		}
	}
	return nil
}

// appendEventOpening leaves out a seq of 0.
func appendEventOpening(dst []byte, id ID, event Event, seq int) []byte {
	dst = append(append(append(appendOpening(dst, id), `"event":"`...), event.EventName()...), `",`...)
	if seq == 0 {
		return dst
	}
	return append(strconv.AppendInt(append(dst, `"seq":`...), int64(seq), 10), ',')
}

// EncodeEvent returns an event as a message. For an Output, use AppendMessage instead.
func EncodeEvent(id ID, event Event, seq int) ([]byte, error) {
	body, err := Marshal(event)
	if err != nil {
		return nil, err
	}
	return append(appendEventOpening(nil, id, event, seq), body[1:]...), nil
}

// Cut returns as much of the output as fits in one message, whatever its id, and the rest.
func (o Output) Cut(binary bool) (piece, rest Output) {
	const room = maxEvent - maxID - 256
	n := min(len(o.Data), room)
	if o.Base64 && !binary {
		n = min(n, room/4*3)
	} else if !binary {
		n = fittingText(o.Data, room)
	}
	piece, rest = o, o
	piece.Data, rest.Data = o.Data[:n], o.Data[n:]
	if len(rest.Data) > 0 {
		piece.Next = min(o.Offset+int64(n), o.Next)
	}
	rest.Offset = piece.Next
	return piece, rest
}

// AppendMessage appends the message of a piece from Cut. A binary message is the JSON without data, a newline, and the bytes.
func (o Output) AppendMessage(dst []byte, id ID, seq int, binary bool) []byte {
	dst = append(append(append(appendEventOpening(dst, id, o, seq), `"stream":"`...), o.Stream...), `","offset":`...)
	dst = strconv.AppendInt(dst, o.Offset, 10)
	switch {
	case binary:
	case o.Base64:
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"data":"`...), o.Data), '"')
	default:
		dst = append(appendText(append(dst, `,"data":"`...), o.Data), '"')
	}
	dst = append(strconv.AppendInt(append(dst, `,"next":`...), o.Next, 10), '}')
	if binary {
		dst = append(append(dst, '\n'), o.Data...)
	}
	return dst
}
