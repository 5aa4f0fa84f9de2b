package wire

import "encoding/json"

// ModelTool describes a tool for a model.
type ModelTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	InputSchema map[string]any `json:"input_schema" jsonschema:"in the part of JSON Schema that all providers accept"`
	ReadOnly    bool           `json:"read_only"`
}

// ModelTools is the result of model_tools.
type ModelTools struct {
	Tools []ModelTool `json:"tools"`
}

// ModelCall is the arguments of model_call.
type ModelCall struct {
	Name      string `json:"name" jsonschema:"the tool that the model has chosen"`
	Arguments string `json:"arguments,omitempty" jsonschema:"its arguments as JSON text, as the model has written them"`
	Target
}

// ModelAnswer is what a model is told of its call.
type ModelAnswer struct {
	Text    string       `json:"text" jsonschema:"the result or the error, within about 40 KiB"`
	Images  []ModelImage `json:"images,omitempty"`
	IsError bool         `json:"is_error" jsonschema:"the call was refused; a command that fails is no error"`
	// Structured is the same as data. It is nil in an answer with images, since some clients would give the model only that.
	Structured json.RawMessage `json:"-"`
}

// ModelImage is a picture that every provider accepts.
type ModelImage struct {
	MediaType string `json:"media_type" jsonschema:"image/png or image/jpeg"`
	Data      []byte `json:"data" jsonschema:"in base64"`
}
