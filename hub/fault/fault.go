// Package fault classifies the errors that a client can act on. A fault keeps its kind when it
// crosses the socket out of a sandbox.
package fault

import (
	"errors"
	"fmt"
)

// Kind says what sort of remedy an error has.
type Kind string

// The kinds of fault. Any other error is a defect of the hub or of its host.
const (
	Invalid     Kind = "invalid"
	NotFound    Kind = "not_found"
	Outside     Kind = "outside"
	Conflict    Kind = "conflict"
	Refused     Kind = "refused"
	Forbidden   Kind = "forbidden"
	Limit       Kind = "limit"
	Unavailable Kind = "unavailable"
)

// Error is a fault. Its message names the cause and the way out.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes a fault of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// Of returns the fault in err. It has no kind if err is not a fault, and is nil if err is.
func Of(err error) *Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return &Error{Kind: known.Kind, Message: err.Error()}
	}
	return &Error{Message: err.Error()}
}
