package e2b

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"sandhub/server/httpio"
	"sandhub/session/wire"
)

// apiError is an error as E2B's routes give it.
type apiError struct {
	Status    int    `json:"code"`
	Message   string `json:"message"`
	SandboxID string `json:"sandboxId,omitempty"`
}

func (e *apiError) Error() string { return e.Message }

func errorf(status int, format string, args ...any) *apiError {
	return &apiError{Status: status, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return errorf(http.StatusBadRequest, format, args...) }

func asAPIError(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	problem := wire.ErrorOf(err)
	return &apiError{Status: problem.Code.HTTPStatus(), Message: problem.Message}
}

func hasCode(err error, code wire.Code) bool { return err != nil && wire.ErrorOf(err).Code == code }

func fail(w http.ResponseWriter, err error) {
	problem := asAPIError(err)
	writeJSON(w, problem.Status, problem)
}

// writeJSON sends no body for nil.
func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Cache-Control", "no-store")
	if value == nil {
		w.WriteHeader(status)
		return
	}
	body, _ := json.Marshal(value) // the types of this package hold nothing that fails
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = (&httpio.Writer{ResponseWriter: w}).Write(body) // a failure means that the client has gone
}

// readBody returns a body that is one message.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLong := errorf(http.StatusRequestEntityTooLarge, "the request is above the limit of 16 MiB; put large data in a file")
	if r.ContentLength > wire.MaxMessage {
		return nil, tooLong
	}
	body, err := io.ReadAll(io.LimitReader(httpio.Body(w, r), wire.MaxMessage+1))
	if err != nil {
		return nil, invalid("the request was interrupted: %v", err)
	}
	if len(body) > wire.MaxMessage {
		return nil, tooLong
	}
	return body, nil
}

// readJSON refuses a field that it does not know, since that could be a restriction. An empty body changes nothing.
func readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	return decodeJSON(body, into)
}

func decodeJSON(body []byte, into any) error {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	if excess := wire.CheckJSON(body); excess != nil {
		return invalid("%v", excess)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return invalid("sandhub cannot use this request (%.200v); see docs/e2b.md for the options that it has", err.Error())
	}
	return nil
}

// controlHandler answers a request itself, unless it returns an error.
type controlHandler func(http.ResponseWriter, *http.Request) error

// sandboxHandler is a controlHandler for one sandbox.
type sandboxHandler func(http.ResponseWriter, *http.Request, *sandbox) error

func unsupported(why string) controlHandler {
	return func(http.ResponseWriter, *http.Request) error { return errorf(http.StatusNotImplemented, "%s", why) }
}

// onSandbox finds the sandbox that a control route names.
func (a *Adapter) onSandbox(handler sandboxHandler) controlHandler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return a.atSandbox(w, r, r.PathValue("id"), errNoSandbox, func(box *sandbox) error { return handler(w, r, box) })
	}
}
