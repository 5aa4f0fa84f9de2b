package events

import (
	"encoding/json"

	"sandhub/session/wire"
)

// storedOutcome is the format of an Outcome and its events on disk.
type storedOutcome struct {
	Result      json.RawMessage `json:"result,omitempty"`
	AfterEvents json.RawMessage `json:"after_events,omitempty"`
	Error       *wire.Error     `json:"error,omitempty"`
	// Secret says that the call had an answer which is not stored.
	Secret bool          `json:"secret,omitempty"`
	Events []storedEvent `json:"events,omitempty"`
}

type storedEvent struct {
	Seq  int             `json:"seq"`
	Name string          `json:"name"`
	Body json.RawMessage `json:"body"`
	// Base64 is the field of an output that its JSON lacks.
	Base64 bool `json:"base64,omitempty"`
}

// encodeOutcome returns nil if the answer does not fit in a size. It keeps the latest events that do.
func encodeOutcome(outcome Outcome, replay *Replay, room int) []byte {
	stored := storedOutcome{Error: outcome.Answer.Error, Secret: outcome.Secret}
	if stored.Error == nil && !stored.Secret {
		stored.Result, _ = wire.Marshal(outcome.Answer.Result) // its caller has been told of a failure
		if outcome.AfterEvents != nil {
			stored.AfterEvents, _ = wire.Marshal(outcome.AfterEvents)
		}
	}
	room -= len(stored.Result) + len(stored.AfterEvents)
	if room < 0 {
		return nil
	}
	if !stored.Secret {
		for _, kept := range replay.kept(room * 3 / 4) { // output grows by a third
			output, _ := kept.Event.(wire.Output)
			body, _ := wire.Marshal(kept.Event) // it has been sent as JSON
			stored.Events = append(stored.Events, storedEvent{kept.Seq, kept.Event.EventName(), body, output.Base64})
		}
	}
	encoded, _ := wire.Marshal(stored)
	return encoded
}

// decodeOutcome returns nil for what encodeOutcome has not written.
func decodeOutcome(encoded []byte) (*Outcome, []Numbered) {
	var stored storedOutcome
	if json.Unmarshal(encoded, &stored) != nil {
		return nil, nil
	}
	outcome := &Outcome{Answer: wire.Answer{Error: stored.Error}, Secret: stored.Secret}
	if stored.Result != nil {
		outcome.Answer.Result = stored.Result
	}
	if stored.AfterEvents != nil {
		outcome.AfterEvents = stored.AfterEvents
	}
	var kept []Numbered
	for _, e := range stored.Events {
		event := wire.DecodeEvent(e.Name, e.Body)
		if output, ok := event.(wire.Output); ok {
			output.Base64 = e.Base64
			event = output
		}
		if event != nil {
			kept = append(kept, Numbered{e.Seq, event})
		}
	}
	return outcome, kept
}
