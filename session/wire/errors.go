package wire

import (
	"errors"
	"fmt"
	"net/http"
)

// Code says why a call failed.
type Code string

// The error codes.
const (
	Invalid          Code = "invalid"
	UnknownTool      Code = "unknown_tool"
	NotFound         Code = "not_found"
	OutsideWorkspace Code = "outside_workspace"
	Conflict         Code = "conflict"
	Refused          Code = "refused"
	Unauthorized     Code = "unauthorized"
	Forbidden        Code = "forbidden"
	Limit            Code = "limit"
	Cancelled        Code = "cancelled"
	KernelNotReady   Code = "kernel_not_ready"
	Unavailable      Code = "unavailable"
	Internal         Code = "internal"
)

// ShuttingDown is a detail of the error with which a hub ends its calls when it stops.
const ShuttingDown = "shutting_down"

// Error is a call's failure. A command that fails is a result, not an Error.
type Error struct {
	Code    Code           `json:"code"`
	Message string         `json:"message" jsonschema:"what went wrong, and how to fix it"`
	Details map[string]any `json:"details,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an error with this code.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// ErrorOf converts err to an *Error. If err wraps an *Error, the result has that code and err's message.
// Any other error gets the code Internal. If err is nil, the result is nil.
func ErrorOf(err error) *Error {
	if err == nil {
		return nil
	}
	known, ok := errors.AsType[*Error](err)
	if !ok {
		return Internal.Errorf("%.20000s", err.Error())
	}
	if message := err.Error(); message != known.Message {
		return known.Code.Errorf("%.20000s", message)
	}
	return known
}

// HTTPStatus is the status that goes with the code.
func (c Code) HTTPStatus() int {
	switch c {
	case Invalid:
		return http.StatusBadRequest
	case Unauthorized:
		return http.StatusUnauthorized
	case Forbidden, Refused, OutsideWorkspace:
		return http.StatusForbidden
	case NotFound, UnknownTool:
		return http.StatusNotFound
	case Conflict, Cancelled:
		return http.StatusConflict
	case Limit:
		return http.StatusTooManyRequests
	case Unavailable, KernelNotReady:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
