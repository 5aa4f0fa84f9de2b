package wire

import (
	"encoding/json"
	"reflect"
)

// CallRef is the arguments of call_get.
type CallRef struct {
	Call string `json:"call" jsonschema:"the call's id, from history or from an activity event"`
	Target
}

// CallAttach is the arguments of call_attach.
type CallAttach struct {
	CallRef
	Since int `json:"since,omitempty" range:"0," jsonschema:"the seq of the last event that the client has had"`
}

// CallRecord is what the hub has kept of a call.
type CallRecord struct {
	Call
	Running   bool            `json:"running"`
	Arguments json.RawMessage `json:"arguments,omitempty" jsonschema:"as they were given, without env, input and secrets, and with very long texts cut"`
	Result    json.RawMessage `json:"result,omitempty" jsonschema:"what it was answered with; output that was streamed is in here too"`
	Error     *Error          `json:"error,omitempty"`
	Output    *Printed        `json:"output,omitempty" jsonschema:"what was printed by a command whose call failed, or by a detached process that has ended"`
	Missing   string          `json:"missing,omitempty" jsonschema:"why there is no answer: withheld from this token or from all, or dropped for its size or age"`
}

// SizeOf estimates the bytes that a value holds.
func SizeOf(value any) int { return sizeOf(reflect.ValueOf(value)) }

func sizeOf(value reflect.Value) (size int) {
	switch value.Kind() {
	case reflect.String:
		return value.Len()
	case reflect.Pointer, reflect.Interface:
		return sizeOf(value.Elem())
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			return value.Len()
		}
		for i := range value.Len() {
			size += sizeOf(value.Index(i))
		}
	case reflect.Map:
		for name, item := range value.Seq2() {
			size += sizeOf(name) + sizeOf(item)
		}
	case reflect.Struct:
		for i := range value.NumField() {
			size += sizeOf(value.Field(i))
		}
	}
	return size + 8
}
